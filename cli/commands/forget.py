import sys

import click

from cli import ops_approval
from cli.common import existing_home, json_option, print_json
from ingress.config.settings import Settings
from ingress.inbox import people
from ingress.inbox.storage.connection import Inbox
from ingress.operations import forget as erasure
from ingress.operations.gated_commands import Forget
from ingress.platform.translations import OperatorText

_DONE = OperatorText("Erased for {user}: {events} event(s), and {messages} message(s) of history.")


@click.command()
@click.argument("user")
@click.option("--note", help="Why. The Admin who approves reads it, and the audit file keeps it.")
@click.option("--wait", is_flag=True, help="Wait for the Admin's decision.")
@json_option
def forget(user: str, note: str | None, wait: bool, as_json: bool) -> None:
    """Erase all that is held of one person. USER is a LINE id or its # digest. An Admin must approve."""
    ops_approval.require_note(note)
    language = (settings := Settings(existing_home())).language()
    person, reason = erasure.request(language, user, note)

    def command(inbox: Inbox) -> Forget:
        events = people.events_of(inbox, people.with_digest(inbox, person.masked))
        return Forget(person.masked, reason, len(events))

    named = {"action": "forget", "user": person.masked}
    approved = ops_approval.pass_gate(settings, command, named, wait=wait, as_json=as_json)
    with ops_approval.UnloggedInbox(settings.home) as inbox:
        result = erasure.run(inbox, settings, approved["actor"], user, note)
    if as_json:
        print_json(result)
    else:
        click.echo(_DONE(language, **result))
        for one in result["not_reached"]:
            click.echo("\n  ".join([one["message"], *one["paths"]]))
    sys.exit(0 if result["finished"] else 1)
