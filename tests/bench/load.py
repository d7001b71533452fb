"""The load generator: each connection sends its next webhook as soon as the last is acknowledged."""

import asyncio
from time import perf_counter

from tests.bench import Broken, traffic, wire

CONNECTIONS = 64
_PATIENCE_SECONDS = 180


class Burst:
    """When each numbered message was sent, and when it was acknowledged."""

    def __init__(self, numbers):
        self.numbers = numbers
        self.sent, self.acknowledged = {}, {}
        # Signed before the clock starts.
        self.unsent = iter([(number, traffic.request(number)) for number in numbers])
        self.senders, self._greeted = [], 0
        self.done = asyncio.get_running_loop().create_future()

    def rate(self, finished):
        """Events a second, given the time at which each was finished."""
        return len(self.numbers) / (max(map(finished.get, self.numbers)) - min(self.sent.values()))

    def delays_ms(self, finished):
        return [(finished[number] - self.sent[number]) * 1000 for number in self.numbers]

    def start(self):
        for sender in self.senders:
            sender.send_next()

    def greeted(self):
        self._greeted += 1
        if self._greeted == len(self.senders):
            self.start()

    def fail(self, why):
        if not self.done.done():
            self.done.set_exception(Broken(why))


class _Sender(wire.Connection):
    def __init__(self, burst):
        self.burst, self.number = burst, None

    def send_next(self):
        self.number, request = next(self.burst.unsent, (None, None))
        if request:
            self.burst.sent[self.number] = perf_counter()
            self.transport.write(request)

    def received(self, head, body):
        burst = self.burst
        if head[9:12] != b"200":
            burst.fail(f"a webhook was answered with {head[9:12].decode()}")
        if burst.done.done():
            return
        if self.number is None:
            burst.greeted()
            return
        burst.acknowledged[self.number] = perf_counter()
        if len(burst.acknowledged) == len(burst.numbers):
            burst.done.set_result(None)
        self.send_next()

    def connection_lost(self, error):
        if self.number is not None or not self.burst.sent:
            self.burst.fail("a connection was closed with its webhook unanswered")


async def send(port, numbers, connections=CONNECTIONS, cold=False):
    """Returns once every webhook has had its 200.

    Unless `cold`, the clock starts when the server has taken up every connection and answered on it.
    """
    burst, loop = Burst(numbers), asyncio.get_running_loop()
    senders = burst.senders
    try:
        for _ in range(min(connections, len(numbers))):
            senders.append((await loop.create_connection(lambda: _Sender(burst), "127.0.0.1", port))[1])
        if cold:
            burst.start()
        else:
            for sender in senders:
                sender.transport.write(traffic.request())
        await asyncio.wait_for(burst.done, _PATIENCE_SECONDS)
    except OSError as error:
        raise Broken(f"{len(burst.acknowledged)} of {len(numbers)} acknowledged, then {error!r}") from None
    finally:
        burst.done.cancel()
        for sender in senders:
            sender.transport.close()
    return burst
