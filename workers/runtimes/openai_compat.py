"""The `openai_compat` runtime: one chat completion."""

import re
from typing import Any
from urllib.parse import urlsplit

import orjson

from ingress.history import Exchange
from workers.runtimes import http, model
from workers.runtimes.base import Turn, TurnFailed

# Local servers pass a reasoning model's thoughts along in the answer.
_THOUGHTS = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)


def run(turn: Turn) -> str:
    return model.converse(turn, _complete)


def endpoint(url: str) -> str:
    """Providers document a host, a base such as `/v1`, or the whole path: all three work."""
    parts = urlsplit(url)
    base = parts.path.rstrip("/") or "/v1"
    return parts._replace(path=base.removesuffix("/chat/completions") + "/chat/completions").geturl()


def _complete(turn: Turn, earlier: list[Exchange]) -> str:
    settings = turn.employee.settings
    headers = {"Content-Type": "application/json"}
    if settings.runtime.api_key:
        headers["Authorization"] = f"Bearer {turn.controls.secret(settings.runtime.api_key)}"
    request: dict[str, Any] = {"messages": _messages(turn, earlier)}
    if settings.model.preferred:
        request["model"] = settings.model.preferred
    try:
        body = http.post(turn, endpoint(settings.runtime.url), headers, orjson.dumps(request))
    except http.Rejected as error:
        # How servers say that the context is full. Failing would fail every later turn of this chat too.
        if error.status in (400, 413) and earlier:
            return _complete(turn, earlier[len(earlier) // 2 + 1 :])
        raise
    try:
        completion = orjson.loads(body)
        usage = completion.get("usage")
        turn.controls.spend(model.tokens(usage, "prompt_tokens"), model.tokens(usage, "completion_tokens"))
        message = completion["choices"][0]["message"]
        content = message.get("content") or message.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        answer = _THOUGHTS.sub("", content).strip()
    except (ValueError, LookupError, TypeError, AttributeError):
        raise TurnFailed("the response is not a chat completion") from None
    if not answer:
        raise TurnFailed("the model gave no text")
    return answer


def _messages(turn: Turn, earlier: list[Exchange]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    if persona := model.persona(turn.employee):
        messages.append({"role": "system", "content": persona})
    for said, answer in earlier:
        messages += [{"role": "user", "content": said}, {"role": "assistant", "content": answer}]
    content: Any = turn.text
    if turn.employee.settings.model.vision and (image := model.image(turn)):
        content = [{"type": "text", "text": turn.text}] if turn.text else []
        content.append({"type": "image_url", "image_url": {"url": "data:{};base64,{}".format(*image)}})
    return [*messages, {"role": "user", "content": content}]
