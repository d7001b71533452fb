"""How a call fails. The text of an error is logged and shown, so it never quotes an address or a header."""

import re
import ssl


class NotSent(Exception):
    """The other side provably received nothing."""


class Malformed(NotSent):
    """The address or a header cannot be written as HTTP."""


class Interrupted(Exception):
    """The other side may have received the request, and acted on it."""


def cause(error: BaseException) -> str:
    """What went wrong, from under the layers in which requests and urllib3 wrap it."""
    while True:
        if isinstance(error, ssl.SSLCertVerificationError):
            # What follows the comma is the host's name.
            return f"certificate not trusted: {error.verify_message.partition(',')[0]}"
        if isinstance(error, ssl.SSLError):
            return f"TLS failed: {error.reason or type(error).__name__}"
        if isinstance(error, TimeoutError):
            return "timed out"
        if isinstance(error, OSError) and isinstance(error.errno, int) and error.strerror:
            return error.strerror
        if refused := re.match(r"Tunnel connection failed: (\d+)", str(error)):
            return f"the proxy answered HTTP {refused[1]}"
        wrapped = (one for one in (error.__cause__, *error.args) if isinstance(one, BaseException))
        if (inner := next(wrapped, None)) is None:
            return type(error).__name__
        error = inner
