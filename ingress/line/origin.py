"""The scheme and host at which LINE reached us. A bot builds its own addresses from them.

LINE does not sign headers. So these are only passed on, and only if they are well formed.
"""

import re
from functools import lru_cache

_HOST = re.compile(r"([a-z0-9_.-]{1,253}|\[[0-9a-f:.]{2,45}\])(:[0-9]{1,5})?", re.ASCII | re.IGNORECASE)


@lru_cache(maxsize=64)
def origin(host: str | None, forwarded_host: str | None, forwarded_proto: str | None) -> str:
    """Such as "https://line.example.com", or "" if the headers name no host."""
    name = _first(forwarded_host) or _first(host)
    # LINE only calls https:// addresses, so that is the scheme unless a proxy says otherwise.
    scheme = "http" if _first(forwarded_proto).lower() == "http" else "https"
    return f"{scheme}://{name}" if _HOST.fullmatch(name) else ""


def _first(header: str | None) -> str:
    """Each proxy may add a value. The first is the one that the client used."""
    return (header or "").partition(",")[0].strip()
