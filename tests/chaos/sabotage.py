"""The test launcher, with one guarantee patched out, to show that the checker notices."""

import importlib
import secrets
import sys

from setproctitle import getproctitle

from ingress.delivery import pickup
from ingress.inbox import alert_queue, copies, decisions, events, handovers, intake, unsend
from ingress.inbox.attempts import Outcome
from ingress.inbox.lifecycle import Reason, Status
from ingress.inbox.storage import connection
from ingress.routing.snapshot import Authority
from workers import failures
from workers.runtimes import photos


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


def collecting():
    """A tap brings no answer."""
    pickup.take_pending = lambda *_, **__: []


def waiting():
    """An event fails as soon as its runtime cannot be reached."""

    async def fail(*_):
        return Outcome(Status.UNDELIVERED, Reason.TURN_FAILED)

    failures.outcome = fail


def alerting():
    """A parked event raises no alert."""
    alert_queue.add = lambda *_, **__: None


def erasing():
    """An unsend erases nothing."""
    unsend.record = lambda *_: None


def deciding():
    """Any end of a card counts as a yes."""
    collect = decisions.collect
    decisions.collect = lambda inbox, request_id: ("approved", collect(inbox, request_id)[1])


def downloading():
    """A photo loses its last byte."""
    prepare = photos.prepare
    photos.prepare = lambda content, media_type: prepare(content[:-1], media_type)


def copying():
    """Every tenth event is not queued for its receiver."""
    queue = copies.queue
    copies.queue = lambda inbox, receiver, seq, *rest: seq % 10 and queue(inbox, receiver, seq, *rest)


def handing_over():
    """Workers do not see that a chat is with staff."""
    get = handovers.get
    handovers.get = lambda *arguments: (
        None if getproctitle().startswith("duduclaw worker") else get(*arguments)
    )


_A_WHILE = [("harmless_rewrite",)] * 20
# For each sabotage, a short plan that exposes it, and the rule that must notice.
CAUGHT_BY = {
    dedup: ([("harmless_rewrite",)], "ran_twice"),
    ordering: ([("line_slow",)], "order"),
    fencing: ([("lease_lapse",)], "fencing"),
    revalidation: ([("tools_change",)] * 5, "authority"),
    collecting: ([("buttons",), *_A_WHILE * 2], "unanswered"),
    waiting: ([("runtime_unreachable",)] * 10, "needless"),
    alerting: ([("late_replies_fail",), *_A_WHILE], "silence"),
    erasing: (_A_WHILE, "unsend"),
    deciding: (_A_WHILE * 2, "consent"),
    downloading: (_A_WHILE, "attachment"),
    copying: ([], "copies"),
    handing_over: (_A_WHILE * 4, "handover"),
}
SABOTAGES = {one.__name__: one for one in CAUGHT_BY}

if __name__ == "__main__":
    SABOTAGES[sys.argv.pop(1)]()
    importlib.import_module("tests.launch")
