"""The entry point. A command's module is imported only when it is called, to keep start-up short."""

import importlib
import os
import signal
import sys
from typing import Any

import click

from ingress.platform import owner
from ingress.platform.errors import Refused
from ingress.platform.home import Home

COMMANDS = (
    *("init", "run", "edge", "demo", "simulate", "status", "doctor", "pause", "resume", "ops"),
    *("account", "forget", "pair", "user", "export", "restore", "hook", "turn"),
)
_WITHOUT_HOME = ("demo", "hook", "turn")
# These open the operator's own file first, and then act as the home's owner.
_WITH_A_FILE = ("export", "restore")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"cli.commands.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # Imported here to keep `duduclaw hook` quick, since it runs before every tool call.
            from cli.common import Failure, home_language, print_json
            from ingress.platform import sqlite, translations

            if type(error) is click.UsageError and ctx.invoked_subcommand not in _WITHOUT_HOME:
                raise click.UsageError(
                    translations.cause(home_language(), error.message), error.ctx
                ) from None
            if not (refused := error if isinstance(error, Refused) else sqlite.refusal(error)):
                raise
            if ctx.meta.get("as_json"):
                print_json({"error": {"code": refused.code, "message": str(refused)}})
            if ctx.invoked_subcommand in _WITHOUT_HOME:
                raise click.ClickException(str(refused)) from None
            raise Failure(str(refused)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="duduclaw-ingress")
def main() -> None:
    """A durable front door for LINE bots and AI assistants.

    Settings and data live in $DUDUCLAW_HOME, else ~/.duduclaw.
    """
    os.umask(0o077)
    command = click.get_current_context().invoked_subcommand
    if command in _WITH_A_FILE:
        # Treat these signals like Ctrl-C, so that the command removes its temporary copies of the data. Under
        # nohup, SIGHUP stays ignored.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
    # A `--help` that follows an option may be that option's value, as in `--note --help`.
    wants_help = sys.argv[-1] in ("-h", "--help") and not sys.argv[-2].startswith("--")
    if command not in _WITHOUT_HOME + _WITH_A_FILE and not wants_help:
        owner.become(home := Home.find())
        if command != "run" and home.half_restored:
            raise Refused("a restore is half done: starting the service finishes it", "restore_pending")
