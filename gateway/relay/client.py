"""The relay client: keeps one connection to the relay, for as long as the settings ask for it."""

import asyncio
import base64
import random
from contextlib import suppress
from typing import Any, NoReturn

import orjson
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from gateway.relay.frames import MAX_FRAME_BYTES, Frames
from ingress.config.relay_device import Device, base_url
from ingress.config.schema import Unreadable
from ingress.config.service import Relay
from ingress.line.api import json_object
from ingress.platform import clock, log, transport
from ingress.platform.backoff import doubling
from ingress.platform.digests import mask_ids
from ingress.platform.errors import Refused
from ingress.platform.tasks import spawn, stop_event
from ingress.platform.threads import run_in_thread
from ingress.process import Process, ProcessContext

PING_SECONDS = 30
_HANDSHAKE_SECONDS = 10
# Frames that are still unread after this time are lost. A stop allows the whole process eight seconds.
_CLOSE_SECONDS = 5
_MAX_BACKOFF_SECONDS = 60
# After a connection has lasted this long, the backoff starts again from its shortest wait.
_STEADY_SECONDS = 10


async def relay(context: ProcessContext) -> None:
    process, stopped = Process(context), stop_event()
    frames = Frames(process)
    link = _Link(process, frames, Relay())
    while not stopped.is_set() and not process.entry.retiring:
        process.entry.heartbeat()
        # While the settings cannot be read, the connection stays open, so that lost webhooks are counted.
        with suppress(Unreadable):
            if (wanted := process.settings.settled().config.relay) != link.settings:
                await link.close()
                link = _Link(process, frames, wanted)
        with suppress(TimeoutError):
            await asyncio.wait_for(stopped.wait(), 0.5)
    await link.close()
    await frames.finish()


def backoff(failures: int) -> float:
    """From 1 to 60 seconds, and spread out, so that a relay's devices do not all return at once."""
    ceiling = doubling(failures, first=1.5, longest=_MAX_BACKOFF_SECONDS)
    return random.uniform(max(1, ceiling / 2), ceiling)


class _Link:
    def __init__(self, process: Process, frames: Frames, settings: Relay) -> None:
        self.settings = settings
        self._process, self._frames = process, frames
        self._connection: ClientConnection | None = None
        self._connected_at: float | None = None
        self._closing = False
        self._trouble: str | None = None
        process.entry["relay_connected"] = 0
        self._task = spawn(self._stay_connected())

    async def close(self) -> None:
        """Frames that have already arrived are still accepted, because nobody will send them again."""
        self._closing = True
        if self._connection:
            await self._connection.close()
        else:
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _stay_connected(self) -> None:
        failures = 0
        while self.settings.enabled:
            self._connected_at = None
            try:
                await self._session()
            except Exception as error:
                cause = _cause(error)
            if self._closing:
                return
            if self._trouble != cause:
                log.warning("relay_disconnected", cause=cause)
            self._trouble = cause
            if self._connected_at and clock.steady() - self._connected_at > _STEADY_SECONDS:
                failures = 0
            await asyncio.sleep(backoff(failures))
            failures += 1

    async def _session(self) -> NoReturn:
        base, entry = base_url(self.settings.url), self._process.entry
        device = Device.made_if_missing(self._process.home)
        # Register before every connection, in case the relay has lost its records.
        await run_in_thread(_register, base, device, self.settings.device_name)
        async with connect(
            f"ws{base.removeprefix('http')}/v1/device/ws?device_id={device.id}",
            compression=None,
            open_timeout=_HANDSHAKE_SECONDS,
            ping_interval=PING_SECONDS,
            ping_timeout=PING_SECONDS,
            close_timeout=_CLOSE_SECONDS,
            max_size=MAX_FRAME_BYTES,
            **_route(base),
        ) as connection:
            async with asyncio.timeout(_HANDSHAKE_SECONDS):
                nonce = base64.b64decode((await _expect(connection, "challenge"))["nonce_b64"], validate=True)
                await connection.send(
                    orjson.dumps({"type": "auth", "signature_b64": device.sign(nonce)}), text=True
                )
                await _expect(connection, "ready")
            self._connection, self._trouble, entry["relay_connected"] = connection, None, 1
            self._connected_at = clock.steady()
            log.info("relay_connected", webhook_url=device.hook_url(base))
            try:
                while True:
                    await self._frames.take(await connection.recv(decode=False))
            finally:
                self._connection, entry["relay_connected"] = None, 0


def _register(base: str, device: Device, name: str) -> None:
    body = orjson.dumps({"device_id": device.id, "pubkey_b64": device.public_b64, "name": name or "duduclaw"})
    headers = {"Content-Type": "application/json"}
    with transport.send("POST", f"{base}/v1/device/register", headers, body, _HANDSHAKE_SECONDS) as response:
        if response.status_code == 409:
            raise Refused("the relay knows this device under another key (HTTP 409)")
        if not 200 <= response.status_code < 300:
            raise Refused(f"the relay refused to register this device (HTTP {response.status_code})")


def _route(base: str) -> dict[str, Any]:
    """The WebSocket takes the same proxy and trusts the same certificates as every other call."""
    proxy = transport.proxy_for(base)
    route: dict[str, Any] = {"proxy": proxy}
    for option, url in (("ssl", base), ("proxy_ssl", proxy or "")):
        if url.startswith("https:"):
            route[option] = transport.tls_context()
    return route


async def _expect(connection: ClientConnection, kind: str) -> dict[str, Any]:
    frame = json_object(await connection.recv(decode=False))
    if frame.get("type") == "error":
        raise Refused(f"the relay said: {mask_ids(str(frame.get('message')))[:200]}")
    if frame.get("type") != kind:
        raise Refused(f"the relay sent no {kind} frame")
    return frame


def _cause(error: Exception) -> str:
    if isinstance(error, InvalidStatus):
        return f"the relay refused the connection (HTTP {error.response.status_code})"
    if isinstance(error, ConnectionClosed):
        code = close.code if (close := error.rcvd or error.sent) else None
        return f"the connection was closed (code {code})" if code else "the connection was lost"
    if isinstance(error, transport.NotSent | transport.Interrupted):
        return f"the relay cannot be reached: {error}"
    if isinstance(error, OSError | WebSocketException):
        return f"the relay cannot be reached: {type(error).__name__}"
    return log.describe(error)
