"""The test launcher, with one guarantee patched out, to show that the checker notices."""

import importlib
import secrets
import sys

from ingress.inbox import events, intake
from ingress.inbox.storage import connection
from ingress.routing.snapshot import Authority


def dedup():
    """A second copy of an event is stored under an id of its own."""
    accept, event_id = intake.accept, intake.event_id

    def accept_again(inbox, envelope):
        def fresh(*parts):
            known = events.select(inbox, "WHERE id = ?", event_id(*parts))
            return secrets.token_hex(32) if known else event_id(*parts)

        intake.event_id = fresh
        return accept(inbox, envelope)

    intake.accept = accept_again


def ordering():
    """The newest message that is waiting in a chat is taken next."""
    connection.MIGRATIONS[0] = connection.MIGRATIONS[0].replace("SELECT min(seq)", "SELECT max(seq)")


def fencing():
    """A worker may still send an answer after its event has been taken from it."""
    events.require_current = lambda inbox, event: event.deadline


def revalidation():
    """Every snapshot is the same, so no change of authority shows."""
    Authority.values = lambda *_: {"access.require_pairing": True, "access.mention_only": True}


SABOTAGES = {one.__name__: one for one in (dedup, ordering, fencing, revalidation)}

if __name__ == "__main__":
    SABOTAGES[sys.argv.pop(1)]()
    importlib.import_module("tests.launch")
