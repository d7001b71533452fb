import sys
from contextlib import suppress

import click

from cli.common import refuse_employee
from ingress.platform.home import Home


@click.command()
@click.option("--employee", metavar="ID", help="Who answers.  [default: default_agent]")
def simulate(employee: str | None) -> None:
    """Chat with your own employees from the terminal. Nothing is sent to LINE.

    They work in copies of their folders, with an inbox of their own, so a running service is not disturbed.
    Their models and tools are the real ones. Each line of input is one message. Type :help to
    learn how to send a photo, a voice note, a quote or a tap, and how to play a group.
    """
    # Imported here, because `duduclaw --help` imports every command.
    import attrs

    from ingress.config.settings import Settings
    from simulator import employee_copies
    from simulator.scratch_service import scratch_service
    from simulator.terminal_chat import Chat

    refuse_employee()
    home = Home.find()
    config = Settings(home).latest().config
    if employee:
        config = attrs.evolve(config, general=attrs.evolve(config.general, default_agent=employee))
    with scratch_service() as service:
        chat = Chat(service)
        names = employee_copies.start_service(home, config, service, chat.user)
        if sys.stdin.isatty():
            # Importing it is what gives input() its line editing.
            with suppress(ImportError):
                import readline  # noqa: F401
            callable_as = ", ".join(f"@{name}" for name in names)
            click.echo(
                f"Nothing goes to LINE. Type a message, /help, or {callable_as}. "
                "For photos, quotes and groups, type :help. Ctrl-D ends the chat."
            )
        if not chat.converse():
            sys.exit(1)
