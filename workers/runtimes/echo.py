"""The `echo` runtime, for trying the service out and for benchmarks."""

from workers.runtimes.base import Turn


def run(turn: Turn) -> str:
    return turn.text
