"""This home's identity at a relay, and the relay's address."""

import base64
import hashlib
import os
from contextlib import suppress
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ingress.config.schema import is_loopback
from ingress.platform.errors import Refused
from ingress.platform.home import Home, write_private

_SEED_BYTES = 32
_SCHEMES = {"https": "https", "wss": "https", "http": "http", "ws": "http"}


class Device:
    def __init__(self, home: Home) -> None:
        try:
            seed = home.relay_key.read_bytes()
        except OSError as error:
            raise Refused(f"{home.relay_key.name}: {error.strerror}") from None
        # Never replaced: a new key is a new device, and LINE would go on posting to the old one's address.
        if len(seed) != _SEED_BYTES:
            raise Refused(f"{home.relay_key.name} must be {_SEED_BYTES} raw bytes, and has {len(seed)}")
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        public = self._key.public_key().public_bytes_raw()
        self.public_b64 = base64.b64encode(public).decode()
        self.id = "box-" + hashlib.sha256(public).hexdigest()[:32]

    @classmethod
    def made_if_missing(cls, home: Home) -> "Device":
        if not os.path.lexists(home.relay_key):
            write_private(home.relay_key, os.urandom(_SEED_BYTES))
        return cls(home)

    def sign(self, nonce: bytes) -> str:
        return base64.b64encode(self._key.sign(nonce)).decode()

    def hook_url(self, base: str) -> str:
        """What LINE must be given as the webhook URL."""
        return f"{base}/v1/hook/line/{self.id}"


def base_url(setting: str) -> str:
    """`[relay] url` as an HTTP address, without a closing slash."""
    with suppress(ValueError):
        parts = urlsplit(setting)
        scheme = _SCHEMES.get(parts.scheme)
        if scheme and parts.hostname and parts.port != 0 and not (parts.username or parts.query):
            if scheme == "http" and not is_loopback(parts.hostname):
                raise Refused("config.toml: relay.url must use TLS (https:// or wss://) off loopback")
            return f"{scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/v1/device/ws')}"
    raise Refused("config.toml: relay.url must be the relay's address, such as https://relay.example.com")
