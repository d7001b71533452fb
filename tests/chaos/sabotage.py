"""The test launcher, with one guarantee patched out, to show that the checker notices."""

import importlib
import secrets
import sys

from ingress.inbox import answers, events, intake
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
    answers.hold = lambda inbox, event: (event.deadline, False)


def revalidation():
    """Every snapshot is the same, so no change of authority shows."""
    Authority.snapshot = lambda *_, **__: "same"


SABOTAGES = {one.__name__: one for one in (dedup, ordering, fencing, revalidation)}

if __name__ == "__main__":
    SABOTAGES[sys.argv.pop(1)]()
    importlib.import_module("tests.launch")
