"""Just enough HTTP/1.1 for the load and the fakes, which share their cores with what they measure."""

import asyncio
import re

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


class Connection(asyncio.Protocol):
    """Calls `received(head, body)` for each message. A message with a body must state its length."""

    def connection_made(self, transport):
        self.transport, self._buffer = transport, b""

    def data_received(self, data):
        self._buffer += data
        while (end := self._buffer.find(b"\r\n\r\n")) >= 0:
            head = self._buffer[:end]
            length = _LENGTH.search(head)
            stop = end + 4 + (int(length[1]) if length else 0)
            if len(self._buffer) < stop:
                return
            body, self._buffer = self._buffer[end + 4 : stop], self._buffer[stop:]
            self.received(head, body)


def response(status, body):
    head = (
        b"HTTP/1.1 %d -\r\nContent-Type: application/json\r\nX-Line-Request-Id: bench\r\nContent-Length: %d"
    )
    return head % (status, len(body)) + b"\r\n\r\n" + body
