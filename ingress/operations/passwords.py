"""What a dashboard password must be, and its Argon2id hash."""

import functools
import unicodedata
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import argon2

MIN_LENGTH = 8
MAX_LENGTH = 1024


def acceptable(password: str) -> bool:
    return MIN_LENGTH <= len(password) <= MAX_LENGTH and not any(end in password for end in "\r\n")


def hashed(password: str) -> str:
    return _hasher().hash(_normal(password))


def matches(stored: str | None, password: str) -> bool:
    """Takes as long without a stored hash, so that timing does not tell who has an account."""
    from argon2.exceptions import VerificationError

    try:
        return _hasher().verify(stored or _dummy_hash(), _normal(password)) and stored is not None
    except VerificationError:
        return False


def _hasher() -> "argon2.PasswordHasher":
    # Imported here, so that it takes no memory until somebody signs in.
    import argon2

    # RFC 9106's 64 MiB and three passes, in one lane: signing in must leave the other cores to the webhook.
    return argon2.PasswordHasher(parallelism=1)


def _normal(password: str) -> str:
    # A Chinese input method types full-width letters and digits where a terminal types plain ones.
    return unicodedata.normalize("NFKC", password)


@functools.cache
def _dummy_hash() -> str:
    return _hasher().hash("")
