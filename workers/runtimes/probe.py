"""A harmless request that shows whether a runtime is up. It carries nothing of any conversation."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import orjson

from ingress.config.employee import Employee, ModelServer
from ingress.inbox.outage_causes import Cause
from ingress.inbox.outages import Problem
from ingress.line import outgoing_webhook
from workers.runtimes import http, http_errors, openai_servers, webhook
from workers.runtimes.base import RuntimeUnavailable, Secrets, TurnFailed, resolve_secret
from workers.runtimes.persona import persona

_MESSAGES = [{"role": "user", "content": "ping"}]
# Some models refuse the first of these, and older servers ignore the second. The last is what a turn sends.
_TOKEN_LIMITS: tuple[dict[str, int], ...] = ({"max_tokens": 1}, {"max_completion_tokens": 16}, {})


class Channel(NamedTuple):
    """The account in whose name a bot is probed."""

    destination: str
    # During a rotation the channel has two, and the bot may verify with either.
    secrets: tuple[str, ...]


def problem(
    employee: Employee, read_secret: Callable[[str], str], channel: Channel | None, seconds: float
) -> Problem | None:
    """None if the runtime is up. A bot that objects only to the probe's content is up."""
    secret = partial(resolve_secret, read_secret)
    try:
        if employee.is_forwarded:
            if channel:
                _bot(employee, secret, channel, seconds)
        elif employee.settings.runtime.provider != "echo":
            _program_or_model(employee, secret, seconds)
    except RuntimeUnavailable as error:
        return Problem(error.cause, str(error), error.retry_after)
    except TurnFailed as error:
        return Problem(error.cause, str(error)) if error.cause else None
    return None


def accepted_secret(
    employee: Employee, read_secret: Callable[[str], str], channel: Channel, seconds: float
) -> str:
    """The secret that the bot verifies with. If it accepts none of them, the first."""
    try:
        return _bot(employee, partial(resolve_secret, read_secret), channel, seconds)
    except (RuntimeUnavailable, TurnFailed):
        return channel.secrets[0]


def _bot(employee: Employee, secret: Secrets, channel: Channel, seconds: float) -> str:
    """Returns the secret that worked. The Verify button of LINE's console sends the same empty envelope."""
    runtime = employee.settings.runtime

    def post(signed_with: str) -> str:
        empty = outgoing_webhook.envelope(runtime.url, signed_with, channel.destination, [], None)
        webhook.post(runtime, empty, secret, seconds)
        return signed_with

    for candidate in channel.secrets[:-1]:
        with suppress(RuntimeUnavailable, TurnFailed):
            return post(candidate)
    return post(channel.secrets[-1])


def _program_or_model(employee: Employee, secret: Secrets, seconds: float) -> None:
    # Imported here, so that a process which only probes bots stays small.
    from workers.runtimes import child, openai_compat

    runtime = employee.settings.runtime
    if runtime.provider == "command":
        child.find_program(employee, runtime.command[0])
        return
    persona(employee)
    if runtime.provider == "claude":
        _claude(employee, secret, seconds)
    else:
        openai_compat.require_prices(employee)
        openai_servers.first_that_works(employee, seconds, partial(_chat_completion, secret))


def _chat_completion(secret: Secrets, server: ModelServer, seconds: float) -> None:
    for limit in _TOKEN_LIMITS:
        try:
            openai_servers.request(server, {"messages": _MESSAGES, **limit}, secret, seconds)
        except http_errors.Rejected as error:
            if error.cause:
                raise
            if not limit:
                raise http_errors.Rejected(error.status, Cause.REQUEST_REFUSED) from None
        else:
            return


def _claude(employee: Employee, secret: Secrets, seconds: float) -> None:
    from workers.runtimes import claude, claude_proxy, claude_tools

    claude.program(employee)
    claude_tools.Tools(employee.settings.capabilities)
    runtime, preferred = employee.settings.runtime, employee.settings.model.preferred
    headers = {
        "Content-Type": "application/json",
        "anthropic-version": "2023-06-01",
        "x-api-key": secret(runtime.api_key),
    }
    # Only Claude Code knows its default model, and what an alias such as "sonnet" stands for.
    is_full_name = "-" in preferred
    name = preferred.removesuffix("[1m]") if is_full_name else "claude-haiku-4-5"
    body = orjson.dumps({"model": name, "max_tokens": 1, "messages": _MESSAGES})
    try:
        http.ask_model(f"{claude_proxy.base_url(runtime)}/v1/messages", headers, body, seconds)
    except http_errors.Rejected as error:
        if is_full_name or error.cause is not Cause.UNKNOWN_MODEL:
            raise
