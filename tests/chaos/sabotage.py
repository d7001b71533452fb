"""The test launcher, with one guarantee patched out, to show that the checker notices."""

import importlib
import secrets
import sys

from ingress.inbox import answers, claims, events, intake


def dedup():
    """A second copy of an event is stored under an id of its own."""
    accept, digest = intake.accept, intake.digest

    def accept_again(inbox, envelope):
        def fresh(*parts):
            known = events.select(inbox, "WHERE id = ?", digest(*parts))
            return secrets.token_hex(32) if known else digest(*parts)

        intake.digest = fresh
        return accept(inbox, envelope)

    intake.accept = accept_again


def ordering():
    """An event is claimed whether or not it is first in its chat."""
    claims._NEXT = claims._NEXT.replace("INDEXED BY events_claimable", "").replace("head OR NOT queued", "1")


def fencing():
    """A worker may still send an answer after its event has been taken from it."""
    answers.hold = lambda inbox, event: (event.deadline, False)


SABOTAGES = {one.__name__: one for one in (dedup, ordering, fencing)}

if __name__ == "__main__":
    SABOTAGES[sys.argv.pop(1)]()
    importlib.import_module("tests.launch")
