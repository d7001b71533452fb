import sys
from contextlib import suppress

import click

from cli.common import refuse_employee
from ingress.platform.home import Home


@click.command()
def simulate() -> None:
    """Chat with your own employees from the terminal. Nothing is sent to LINE.

    They work in copies of their folders, with an inbox of their own, so a running service is not disturbed.
    Their models and tools are the real ones. Each line of input is one message.
    """
    # Imported here, because `duduclaw --help` imports every command.
    from ingress.config.settings import Settings
    from simulator import employee_copies
    from simulator.scratch_service import scratch_service
    from simulator.terminal_chat import Chat

    refuse_employee()
    home = Home.find()
    config = Settings(home).latest().config
    with scratch_service() as service:
        chat = Chat(service)
        names = employee_copies.start_service(home, config, service, chat.user)
        if sys.stdin.isatty():
            # Importing it is what gives input() its line editing.
            with suppress(ImportError):
                import readline  # noqa: F401
            callable_as = ", ".join(f"@{name}" for name in names)
            click.echo(
                f"Nothing goes to LINE. Type a message, /help, or {callable_as}. Ctrl-D ends the chat."
            )
        if not chat.converse():
            sys.exit(1)
