"""Turning a voice note into text, with an OpenAI-compatible /audio/transcriptions."""

import orjson
from urllib3 import encode_multipart_formdata

from ingress.config.employee import Transcription
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.platform import transport
from workers.runtimes import http_errors
from workers.runtimes.base import MAX_ANSWER_BYTES
from workers.runtimes.openai_servers import endpoint

_TIMEOUT_SECONDS = 60
# Servers tell the format from the file's name. LINE's app records M4A.
_SUFFIXES = {"audio/mpeg": "mp3", "audio/wav": "wav", "audio/x-wav": "wav", "audio/ogg": "ogg"}


class NotTranscribed(Exception):
    """`passing` is whether the same request may succeed later, without anybody's help."""

    def __init__(self, cause: str, *, passing: bool = False) -> None:
        super().__init__(cause)
        self.passing = passing


def transcribe(
    settings: Settings,
    server: Transcription,
    audio: bytes,
    media_type: str,
    seconds: float = _TIMEOUT_SECONDS,
) -> str:
    """Empty if no speech was heard."""
    suffix = _SUFFIXES.get(media_type, "m4a")
    fields: list[tuple[str, str | tuple[str, bytes]]] = [("model", server.model)] if server.model else []
    body, content_type = encode_multipart_formdata([*fields, ("file", (f"voice.{suffix}", audio))])
    headers, url = {"Content-Type": content_type}, endpoint(server.url, "/audio/transcriptions")
    try:
        if server.api_key:
            headers["Authorization"] = f"Bearer {settings.secret(server.api_key)}"
        with transport.send("POST", url, headers, body, seconds) as response:
            if response.status_code != 200:
                refusal = http_errors.of_model(response, http_errors.read_body(response))
                passing = refusal.cause is not None and not refusal.cause.needs_operator
                raise NotTranscribed(str(refusal), passing=passing)
            text: str = orjson.loads(transport.read(response, MAX_ANSWER_BYTES))["text"].strip()
    except (Unreadable, transport.NotSent, transport.Interrupted) as error:
        raise NotTranscribed(str(error), passing=True) from None
    except (orjson.JSONDecodeError, KeyError, TypeError, AttributeError):
        raise NotTranscribed("the response has no text") from None
    return text
