"""Whether each employee's transcription server takes a recording."""

import io
import wave
from collections.abc import Iterator
from contextlib import suppress

from cli.doctor.finding import Finding
from ingress.config.employee import Transcription
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.platform.translations import OperatorText
from workers.transcription import NotTranscribed, transcribe

_SECONDS = 20
_SAMPLES_A_SECOND = 16000

_WORKS = Finding("transcription", "ok", OperatorText("{id}: its server takes a recording"))
_FAILS = Finding(
    "transcription",
    "problem",
    OperatorText("{id}: {cause}"),
    OperatorText(
        "start the server, or mend [transcription] in agents/{id}/agent.toml; voice notes are not understood"
    ),
)


def servers(settings: Settings) -> Iterator[Finding]:
    view = settings.latest()
    # Employees often share a server, and each request may be billed.
    causes: dict[Transcription, str | None] = {}
    for employee_id in view.roster.ids:
        with suppress(Unreadable):
            employee = view.employee(employee_id)
            if employee and employee.takes_messages and (server := employee.settings.transcription).url:
                if server not in causes:
                    causes[server] = _problem(settings, server)
                yield (_FAILS if causes[server] else _WORKS)(id=employee_id, cause=causes[server])


def _problem(settings: Settings, server: Transcription) -> str | None:
    with wave.open(silence := io.BytesIO(), "wb") as recording:
        recording.setparams((1, 2, _SAMPLES_A_SECOND, 0, "NONE", ""))
        recording.writeframes(bytes(2 * _SAMPLES_A_SECOND))
    try:
        transcribe(settings, server, silence.getvalue(), "audio/wav", _SECONDS)
    except NotTranscribed as error:
        return str(error)
    return None
