"""The `echo` runtime, for trying and measuring."""

from workers.runtimes.base import Turn


def run(turn: Turn) -> str:
    return turn.text
