"""The `openai_compat` runtime: one chat completion."""

from functools import partial
from typing import Any

from ingress.config.employee import Employee, ModelServer
from ingress.inbox.outage_causes import Cause
from workers.runtimes import http_errors, model, openai_servers, openai_usage
from workers.runtimes.base import RuntimeUnavailable, Turn, TurnFailed
from workers.runtimes.prompt import Exchange, Said

# A gateway stopped waiting for the model, which goes on working and is paid for it.
_GATEWAY_TIMEOUTS = (504, 524)


def run(turn: Turn) -> str:
    require_prices(turn.employee)
    return model.converse(turn, _complete)


def require_prices(employee: Employee) -> None:
    """These servers report tokens and no cost, so without prices a budget would never be reached."""
    if employee.settings.budget.is_limited and not employee.settings.model.has_prices:
        raise RuntimeUnavailable(
            "agent.toml: [budget] has a limit, but [model] has no prices to count with: "
            "set input_cents_per_million and output_cents_per_million, or remove the limit"
        )


def _complete(turn: Turn, earlier: list[Exchange], said: Said) -> str:
    messages, seconds = _messages(turn, earlier, said), turn.employee.settings.runtime.timeout_seconds
    completion = openai_servers.first_that_works(
        turn.employee,
        seconds,
        partial(_request, turn, messages),
        turn.controls.note_failed_server,
        can_shorten=bool(earlier),
    )
    read, written = openai_usage.of_completion(messages, completion)
    if completion.get("choices") or completion.get("usage"):
        turn.controls.spend(read, written)
    answer, finish_reason = _first_choice(completion)
    if finish_reason in ("length", "model_length", "max_tokens"):
        # Some servers accept a history that nearly fills the context, and leave no room for the answer.
        raise TurnFailed(model.CUT_OFF, too_large=read > written)
    if finish_reason in ("content_filter", "error"):
        cause = Cause.SERVER_ERROR if finish_reason == "error" else None
        raise TurnFailed(f"the answer was cut off by the model's server: {finish_reason}", cause)
    if not answer:
        raise TurnFailed("the model gave no text")
    return answer


def _request(
    turn: Turn, messages: list[dict[str, Any]], server: ModelServer, seconds: float
) -> dict[str, Any]:
    controls = turn.controls
    try:
        return openai_servers.request(
            server, {"messages": messages}, controls.secret, seconds, controls.on_cancel
        )
    except TurnFailed as error:
        if not isinstance(error, http_errors.Rejected) or error.status in _GATEWAY_TIMEOUTS:
            controls.spend(openai_usage.of_prompt(messages), 0)
        raise


def _first_choice(completion: dict[str, Any]) -> tuple[str, str]:
    """Its text, without the parts that hold reasoning, and why it ended."""
    try:
        choice = completion["choices"][0]
        content = choice["message"].get("content") or choice["message"].get("refusal") or ""
        if isinstance(content, list):
            content = "".join(
                part["text"] for part in content if part["type"] == "text" and not part.get("thought")
            )
        return content.strip(), str(choice.get("finish_reason")).lower()
    except (LookupError, TypeError, AttributeError):
        raise TurnFailed(openai_servers.NOT_A_COMPLETION) from None


def _messages(turn: Turn, earlier: list[Exchange], said: Said) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "system", "content": model.system_prompt(turn.employee)}]
    for asked, answer in earlier:
        messages += [_user_message(asked), {"role": "assistant", "content": answer}]
    return [*messages, _user_message(said)]


def _user_message(said: Said) -> dict[str, Any]:
    images = [
        {"type": "image_url", "image_url": {"url": f"data:{photo.media_type};base64,{photo.base64}"}}
        for photo in said.photos
    ]
    return {
        "role": "user",
        "content": [{"type": "text", "text": said.text}, *images] if images else said.text,
    }
