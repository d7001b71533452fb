"""A script: open a loopback port, hand it to the worker, and become Claude Code.

It runs inside the sandbox, so the port is in the sandbox's own network, even one that leads nowhere.
Arguments: the descriptor of a socket to the worker, then Claude Code's command line.
"""

import os
import signal
import socket
import sys

if __name__ == "__main__":
    with socket.socket(fileno=int(sys.argv[1])) as worker, socket.create_server(("127.0.0.1", 0)) as port:
        socket.send_fds(worker, [b"."], [port.fileno()])
        os.environ["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{port.getsockname()[1]}"
    for name in ("NO_PROXY", "no_proxy"):
        os.environ[name] = f"127.0.0.1,{os.environ.get(name, '')}".rstrip(",")
    # Python ignores SIGPIPE, and Claude Code would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(sys.argv[2], sys.argv[2:])
