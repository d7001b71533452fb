"""The x-line-signature header."""

import base64
import hmac


def sign(secret: str, body: bytes) -> str:
    return base64.b64encode(hmac.digest(secret.encode(), body, "sha256")).decode()


def verify(secret: str, body: bytes, signature: str) -> bool:
    return signature.isascii() and hmac.compare_digest(sign(secret, body), signature)
