"""The servers of an `openai_compat` employee: its own, and its fallbacks."""

from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

import orjson

from ingress.config.employee import Employee, ModelServer
from ingress.inbox.outage_causes import Cause
from ingress.inbox.outages import Problem
from ingress.platform import clock, log, transport
from workers.runtimes import http, http_errors
from workers.runtimes.base import RuntimeUnavailable, Secrets, TurnFailed

T = TypeVar("T")

NOT_A_COMPLETION = "the response is not a chat completion"

# A server that has failed is tried last for this long, so that only a few turns wait for one that hangs.
_TRIED_LAST_SECONDS = 30
_failed_at: dict[ModelServer, float] = {}


def of(employee: Employee) -> list[ModelServer]:
    runtime, preferred = employee.settings.runtime, employee.settings.model.preferred
    own = ModelServer(runtime.url, runtime.api_key, preferred, runtime.headers)
    # A fallback may be another company's, so it never gets the first server's key or headers.
    return [
        own,
        *(
            ModelServer(one.url, one.api_key, one.model or preferred, one.headers)
            for one in runtime.fallbacks
        ),
    ]


def first_that_works(
    employee: Employee,
    seconds: float,
    ask: Callable[[ModelServer, float], T],
    on_replaced: Callable[[Problem], None] = lambda problem: None,
    *,
    can_shorten: bool = False,
) -> T:
    """Call `ask` with each server and its share of the time, until one answers.

    `on_replaced` then gets the problem of each server that failed. If none answers, the error is that of the
    employee's own server, because a fallback may refuse what that one would take, such as a photo. With
    `can_shorten`, a request that a server finds too large fails at once, for the caller to shorten.
    """
    servers, began_at = of(employee), clock.steady()
    errors: dict[ModelServer, RuntimeUnavailable | TurnFailed] = {}
    for tried, server in enumerate(sorted(servers, key=_failed_lately)):
        share = max(0.01, began_at + seconds - clock.steady()) / (len(servers) - tried)
        try:
            answer = ask(server, share)
        except (RuntimeUnavailable, TurnFailed) as error:
            if len(servers) == 1 or (error.cause is None and server is servers[0]):
                raise
            if can_shorten and isinstance(error, TurnFailed) and error.too_large:
                raise
            if error.cause and not _failed_lately(server):
                number = servers.index(server)
                log.warning("model_server_failed", agent=employee.id, server=number, cause=error.cause)
                _failed_at[server] = clock.steady()
            errors[server] = error
        else:
            _failed_at.pop(server, None)
            for failed, failure in errors.items():
                problem = Problem(failure.cause or Cause.SERVER_ERROR, str(failure))
                on_replaced(with_server_name(problem, servers.index(failed)))
            return answer
    raise errors[servers[0]]


def with_server_name(problem: Problem, number: int) -> Problem:
    """`number` is the server's place in `of`. The employee's own server needs no name."""
    return problem._replace(detail=f"fallbacks[{number - 1}]: {problem.detail}") if number else problem


def request(
    server: ModelServer,
    fields: dict[str, Any],
    secret: Secrets,
    seconds: float,
    on_cancel: transport.OnCancel | None = None,
) -> dict[str, Any]:
    """One chat completion."""
    headers = http.own_headers(server.headers, secret) | {"Content-Type": "application/json"}
    if server.api_key:
        headers["Authorization"] = f"Bearer {secret(server.api_key)}"
    sent = orjson.dumps(fields | ({"model": server.model} if server.model else {}))
    body = http.ask_model(endpoint(server.url), headers, sent, seconds, on_cancel)
    try:
        completion = {**orjson.loads(body)}
    except (ValueError, TypeError):
        # It may be a gateway's maintenance page.
        raise TurnFailed(NOT_A_COMPLETION, Cause.SERVER_ERROR) from None
    if not completion.get("choices") and (completion.get("error") or completion.get("object") == "error"):
        raise http_errors.of_error_in_200(completion.get("error"), body)
    return completion


def endpoint(url: str, path: str = "/chat/completions") -> str:
    """Providers document a host, a base such as `/v1`, or the whole path: all three work."""
    parts = urlsplit(url)
    base = parts.path.rstrip("/") or "/v1"
    return parts._replace(path=base.removesuffix(path) + path).geturl()


def _failed_lately(server: ModelServer) -> bool:
    return server in _failed_at and clock.steady() - _failed_at[server] < _TRIED_LAST_SECONDS
