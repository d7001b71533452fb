"""`duduclaw turn`: how a program talks to the user in the middle of its turn."""

import os
import sys
from pathlib import Path

import click

from ingress.platform.errors import Refused
from workers.runtimes import turn_socket

# A text may begin with a dash, and must not be read as an option.
_TAKES_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


@click.group()
def turn() -> None:
    """From inside a turn: send a notice, ask the user, or call staff."""


@turn.command(context_settings=_TAKES_TEXT)
@click.argument("text")
def progress(text: str) -> None:
    """Offer a progress notice. At most one a minute is sent."""
    _call("progress", text)


@turn.command(context_settings=_TAKES_TEXT)
@click.argument("text")
def approve(text: str) -> None:
    """Wait for the user's decision. Exits 0 for yes, and 1 for no or no answer."""
    approved, _ = _call("approve", text)
    sys.exit(0 if approved else 1)


@turn.command(context_settings=_TAKES_TEXT)
@click.argument("text")
def ask(text: str) -> None:
    """Wait for the user's answer and print it. Exits 1 if there is none."""
    answered, answer = _call("ask", text)
    if not answered:
        sys.exit(1)
    click.echo(answer.encode())


@turn.command()
def handover() -> None:
    """Give the chat to staff. What the program then prints is still sent, until staff come."""
    if not _call("handover", "-")[0]:
        raise Refused("the chat was not handed over: agent.toml has no [handover] table")


def _call(verb: str, text: str) -> tuple[bool, str]:
    data = os.fsencode(text)
    if not text.strip() or len(data) > turn_socket.MAX_TEXT_BYTES:
        raise click.UsageError(f"TEXT must be from 1 to {turn_socket.MAX_TEXT_BYTES} bytes")
    if not (path := os.environ.get(turn_socket.VARIABLE)):
        raise Refused(f"this command works only inside a turn: {turn_socket.VARIABLE} is not set")
    try:
        return turn_socket.call(Path(path), verb, data)
    except OSError:
        raise Refused("the turn is over, or has too many requests waiting") from None
