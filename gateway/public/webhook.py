"""POST /webhook/line: read the body within its limits, accept it, and answer LINE."""

import falcon.asgi

from gateway.public.acceptance import TOO_LARGE, Acceptance, AcceptResult
from ingress.line.origin import origin
from ingress.line.webhook import MAX_BODY_BYTES
from ingress.platform import clock

_STATUS = {
    "accepted": 200,
    "duplicate": 200,
    "bad_request": 400,
    "bad_signature": 401,
    "too_large": 413,
    "not_accepted": 503,
}
# A body stays in memory until it is complete and can be verified. Each may use _FREE_BYTES. What they use
# beyond that counts towards one shared limit.
_FREE_BYTES = 64 << 10
_SHARED_BYTES = 32 << 20
_CUT_SHORT = AcceptResult("bad_request", "the body was cut short")
_TOO_MANY_LARGE = AcceptResult("not_accepted", "too many large requests at once")


class Webhook:
    def __init__(self, acceptance: Acceptance) -> None:
        self._acceptance = acceptance
        self._shared_bytes = 0

    async def on_post(self, request: falcon.asgi.Request, response: falcon.asgi.Response) -> None:
        began_at = clock.steady()
        body = await self._read(request)
        if isinstance(body, AcceptResult):
            result = body
        else:
            header = request.get_header
            reached_at = origin(header("host"), header("x-forwarded-host"), header("x-forwarded-proto"))
            result = await self._acceptance.accept(body, header("x-line-signature"), reached_at)
        self._acceptance.count("webhook", result)
        self._acceptance.entry.time_ack(clock.steady() - began_at)
        response.status = _STATUS[result.outcome]
        if result.cause:
            # The cause of a 503 is internal, so it goes only to the log.
            response.media = {"error": result.outcome if response.status == 503 else result.cause}

    async def _read(self, request: falcon.asgi.Request) -> bytes | AcceptResult:
        declared = request.content_length
        if declared is not None and declared > MAX_BODY_BYTES:
            return TOO_LARGE
        if declared is not None and declared <= _FREE_BYTES:
            return body if len(body := await request.stream.readall()) == declared else _CUT_SHORT
        chunks, size, borrowed = [], 0, 0
        try:
            async for chunk in request.stream:
                chunks.append(chunk)
                if (size := size + len(chunk)) > _FREE_BYTES:
                    borrowed += len(chunk)
                    self._shared_bytes += len(chunk)
                    if size > MAX_BODY_BYTES or self._shared_bytes > _SHARED_BYTES:
                        return TOO_LARGE if size > MAX_BODY_BYTES else _TOO_MANY_LARGE
        finally:
            self._shared_bytes -= borrowed
        return b"".join(chunks) if declared in (None, size) else _CUT_SHORT
