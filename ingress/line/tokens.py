"""Stateless channel access tokens, which LINE issues for a channel's id and secret, for 15 minutes."""

import threading
from functools import lru_cache
from urllib.parse import urlencode

import orjson

from ingress.platform import clock, transport

_PATH = "/oauth2/v3/token"
_TIMEOUT_SECONDS = 10
_MAX_RESPONSE_BYTES = 64 << 10
# A token is renewed after this part of its life. The rest covers an outage of LINE's token endpoint.
_RENEW_AFTER = 2 / 3
_RETRY_SECONDS = 10


class TokenRefused(transport.NotSent):
    """LINE does not accept the token, or the channel id and secret for which one is issued."""


class StatelessToken:
    """One channel's token in one process. `get` may call LINE, so it runs on the thread of the API call."""

    def __init__(self, api_url: str, channel_id: str, secret: str) -> None:
        self._url = api_url + _PATH
        form = {"grant_type": "client_credentials", "client_id": channel_id, "client_secret": secret}
        self._form = urlencode(form).encode()
        self._lock = threading.Lock()
        self._token = ""
        self._renew_at = self._expires_at = 0.0

    def get(self) -> str:
        """Raises NotSent if there is no token that works."""
        if clock.now() >= self._expires_at:
            self._replace_expired()
        elif clock.now() >= self._renew_at and self._lock.acquire(blocking=False):
            # Other threads go on with the present token meanwhile.
            try:
                self._issue()
            except transport.NotSent:
                self._renew_at = clock.now() + _RETRY_SECONDS
            finally:
                self._lock.release()
        return self._token

    def discard(self, token: str) -> None:
        """LINE has refused it, for example because this host's clock was set back."""
        if token == self._token:
            self._expires_at = 0

    def _replace_expired(self) -> None:
        if not self._lock.acquire(timeout=_TIMEOUT_SECONDS):
            raise transport.NotSent("LINE is slow to issue a token")
        try:
            if clock.now() >= self._expires_at:
                self._issue()
        finally:
            self._lock.release()

    def _issue(self) -> None:
        asked_at, headers = clock.now(), {"Content-Type": "application/x-www-form-urlencoded"}
        try:
            response = transport.send("POST", self._url, headers, self._form, _TIMEOUT_SECONDS)
            body = transport.read(response, _MAX_RESPONSE_BYTES)
        except transport.Interrupted as error:
            # The call that needed the token has not been made.
            raise transport.NotSent(f"no token was issued: {error}") from None
        if response.status_code in (400, 401):
            raise TokenRefused("LINE refuses the channel id and secret")
        try:
            fields = orjson.loads(body)
            token, seconds = str(fields["access_token"]), float(fields["expires_in"])
        except (ValueError, KeyError, TypeError):
            raise transport.NotSent(f"no token was issued: HTTP {response.status_code}") from None
        self._token = token
        self._renew_at, self._expires_at = asked_at + seconds * _RENEW_AFTER, asked_at + seconds


@lru_cache(maxsize=4096)
def stateless_token(api_url: str, channel_id: str, secret: str) -> StatelessToken:
    return StatelessToken(api_url, channel_id, secret)
