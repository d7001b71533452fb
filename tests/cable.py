"""A TCP proxy on loopback that can be cut. As on a real network, a cut delays bytes and reports nothing."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class Cable(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self._target_port = self.server_address[1], target_port
        self._whole = threading.Event()
        self._whole.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.mend()
        self.shutdown()
        self.server_close()

    def cut(self):
        self._whole.clear()

    def mend(self):
        """What was held back arrives now, even if its sender has given up."""
        self._whole.set()

    def finish_request(self, near, _):
        self._whole.wait()
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._target_port)) as far:
            other = {near.fileno(): (near, far), far.fileno(): (far, near)}
            poll = select.poll()
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                poll.register(end, select.POLLIN)
            while True:
                for descriptor, _ in poll.poll():
                    source, sink = other[descriptor]
                    data = source.recv(1 << 16)
                    self._whole.wait()
                    if not data:
                        return
                    sink.sendall(data)
