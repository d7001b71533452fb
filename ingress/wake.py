"""Wake-ups between processes. One that is lost costs a moment: the scheduler looks for work too."""

import os
from contextlib import suppress

from ingress.home import Home


class Bell:
    """A named pipe. Any process may ring it, and one listener hears each ring."""

    def __init__(self, home: Home, name: str) -> None:
        home.run.mkdir(mode=0o700, exist_ok=True)
        path = home.run / f"{name}.wake"
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW)

    def ring(self) -> None:
        # A full pipe is ringing already.
        with suppress(BlockingIOError):
            os.write(self.descriptor, b".")

    def heard(self) -> bool:
        try:
            return bool(os.read(self.descriptor, 1 << 16))
        except BlockingIOError:
            return False

    def close(self) -> None:
        os.close(self.descriptor)
