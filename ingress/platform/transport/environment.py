"""What the environment says about outgoing calls: which proxy to use, and which certificates to trust."""

import functools
import ipaddress
import os
import socket
import ssl
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from requests.utils import DEFAULT_CA_BUNDLE_PATH, get_environ_proxies, select_proxy
from urllib3.util import create_urllib3_context

from ingress.platform import log
from ingress.platform.transport.errors import NotSent

HOSTS_FILE = Path("/etc/hosts")


def proxy_for(url: str) -> str | None:
    """None for a direct connection.

    Addresses of this machine are always direct, since a proxy cannot reach them.
    """
    proxy = select_proxy(url, get_environ_proxies(url))
    if not proxy or _is_this_machine(urlsplit(url).hostname or ""):
        return None
    with suppress(ValueError):
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        # Reading the port raises ValueError unless it is a number in range.
        if (parts := urlsplit(proxy)).scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.geturl()
    raise NotSent("HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is not an http:// or https:// address")


@functools.cache
def tls_context() -> ssl.SSLContext:
    """SSL_CERT_FILE and SSL_CERT_DIR add to the public authorities, so that LINE is still trusted."""
    context = create_urllib3_context()
    bundles = [name for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE") if os.environ.get(name)]
    if not bundles:
        context.load_verify_locations(DEFAULT_CA_BUNDLE_PATH)
    for name in (*bundles[:1], "SSL_CERT_FILE", "SSL_CERT_DIR"):
        for path in filter(None, os.environ.get(name, "").split(os.pathsep)):
            try:
                if Path(path).is_dir():
                    context.load_verify_locations(capath=path)
                else:
                    context.load_verify_locations(cafile=path)
            except OSError as error:
                log.warning("certificates_unreadable", variable=name, cause=error.strerror)
    return context


def _is_this_machine(host: str) -> bool:
    """No name server is asked: behind a proxy there is often none that knows outside names."""
    host = host.rstrip(".")
    if host.rpartition(".")[2] == "localhost" or host == socket.gethostname().lower():
        return True
    if _is_own_address(host):
        return True
    with suppress(OSError):
        for line in HOSTS_FILE.read_text(errors="replace").lower().splitlines():
            if host in (fields := line.partition("#")[0].split())[1:]:
                return _is_own_address(fields[0])
    return False


def _is_own_address(text: str) -> bool:
    with suppress(OSError, ValueError):
        # inet_aton also reads short forms such as 127.1, as the resolver does.
        address = ipaddress.ip_address(text if ":" in text else socket.inet_aton(text))
        if not address.is_loopback:
            # Only an address of this machine can be bound.
            with socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET) as probe:
                probe.bind((str(address), 0))
        return True
    return False
