"""POST /api/login, /api/logout and /api/rpc. They ignore cookies, so another site cannot forge a request."""

from collections.abc import Callable
from typing import Any

import falcon.asgi
import orjson

from gateway.admin import guards
from gateway.admin.executor import Executors, RequestContext, RequestExecutor
from gateway.admin.methods import METHODS, Method, Params
from gateway.http import App, bearer_token
from ingress.operations import sign_in
from ingress.platform.digests import mask_ids
from ingress.platform.errors import Refused

Work = Callable[[RequestContext, bytes, str], object]


class _Endpoint:
    def __init__(self, executor: RequestExecutor, work: Work) -> None:
        self._executor, self._work = executor, work

    async def on_post(self, request: falcon.asgi.Request, response: falcon.asgi.Response) -> None:
        token = bearer_token(request)
        try:
            body = await guards.posted(request)
            response.data = await self._executor.run(
                lambda context: orjson.dumps(self._work(context, body, token))
            )
        except Refused as error:
            guards.set_status(response, error)
            response.media = _failure(error)


def _login(context: RequestContext, body: bytes, _: str) -> object:
    email, password = map(_object(body).get, ("email", "password"))
    if not (isinstance(email, str) and isinstance(password, str)):
        raise Refused("email and password must both be strings", "invalid_request")
    token = sign_in.sign_in(context.users, email, password)
    return {"access_token": token, "token_type": "Bearer", "expires_in": sign_in.TOKEN_SECONDS}


def _logout(context: RequestContext, _: bytes, token: str) -> object:
    context.identify(token)
    sign_in.revoke(context.users, token)
    return {"ok": True}


def _rpc(context: RequestContext, body: bytes, token: str) -> object:
    """If a signed-in user sends a JSON object, the status is 200, and `ok` says whether the call worked."""
    context.identify(token)
    name, params = map(_object(body).get, ("method", "params"))
    try:
        if not (isinstance(name, str) and (method := METHODS.get(name))):
            raise Refused(f"method must be one of {', '.join(METHODS)}", "unknown_method")
        context.require(method.role, method.audited_as)
        return {"ok": True, "payload": method.run(context, _params(context, method, params))}
    except Refused as error:
        return _failure(error)


def _params(context: RequestContext, method: Method, params: object) -> Params:
    if params is None:
        return {}
    if not isinstance(params, dict):
        problem = "params must be a JSON object"
    elif unknown := params.keys() - method.params:
        known = ", ".join(method.params) or "none"
        problem = f"unknown parameter {mask_ids(min(unknown))[:80]}: this method takes {known}"
    else:
        return {name: value for name, value in params.items() if value is not None}
    raise context.audit_refusal(Refused(problem, "invalid_params"), method.audited_as)


def _object(body: bytes) -> dict[str, Any]:
    try:
        # PowerShell saves JSON with a byte order mark.
        found = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise Refused(f"the body is not JSON: {error}", "invalid_request") from None
    if not isinstance(found, dict):
        raise Refused("the body must be a JSON object", "invalid_request")
    return found


def _failure(error: Refused) -> object:
    return {"ok": False, "error": {"code": error.code, "message": str(error)}}


def mount(app: App, executors: Executors) -> None:
    app.add_route("/api/login", _Endpoint(executors.passwords, _login))
    app.add_route("/api/logout", _Endpoint(executors.operators, _logout))
    app.add_route("/api/rpc", _Endpoint(executors.operators, _rpc))
