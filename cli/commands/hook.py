"""`duduclaw hook`: what Claude Code runs before each tool call."""

import sys

import click

from workers.guard import rules


@click.group()
def hook() -> None:
    """Hooks for Claude Code."""


@hook.command("agent-file-guard")
def agent_file_guard() -> None:
    """Block operator commands and changes to settings.

    Reads PreToolUse JSON on stdin. Exits 2 to block, also when it cannot read its input.
    """
    try:
        rules.check(sys.stdin.buffer.read(rules.MAX_INPUT_BYTES + 1))
    except Exception as error:
        # Claude Code runs the tool after any exit status but 2, so even a crash must exit with 2.
        reason = error if isinstance(error, rules.Blocked) else "the tool call cannot be read."
        click.echo(f"BlockedOperatorCommand: {reason}", err=True)
        sys.exit(2)
