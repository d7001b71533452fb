"""All that was seen from outside the service, timed on the harness's own clock."""

import math
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

now = time.monotonic

TAG = re.compile(r"\bm\d+x\d+\b")
PART = re.compile(r"turn (\d+) part (\d+)")


@dataclass
class Message:
    """Its text is its tag. A chat's next envelope is posted only once this one has had its 200."""

    tag: str
    chat: str
    position: int
    ingress_id: str
    reply_token: str
    posted: float
    acknowledged: bool = False
    # The account's destination, and LINE's id for the event.
    account: str | None = None
    event_id: str | None = None
    # Only of one that its user takes back: a word in its text, the unsend's id, and when that had its 200.
    secret: str | None = None
    unsend_id: str | None = None
    unsent: float | None = None


@dataclass
class Turn:
    """One run, as the runtime saw it. Each part of its answer begins "turn N part K"."""

    employee: str
    tags: list
    parts: int
    started: float
    ended: float = math.inf
    approved: bool = False
    whole_files: bool = True
    refused_by_fallback: bool = False


@dataclass
class Shown:
    """One text that LINE put on a screen."""

    chat: str
    text: str
    reply_token: str | None
    at: float
    account: str | None = None


@dataclass
class StaffMessage:
    chat: str
    # None unless the service has said that it has the message.
    ingress_id: str | None = None


class Alert(NamedTuple):
    text: str
    at: float


class Copy(NamedTuple):
    event_id: str
    has_token: bool


@dataclass
class Act:
    """An operator's request. With no `confirmed` time it was refused, or its response was lost."""

    action: str
    asked: float
    duplicate_risk: bool = False
    refused: bool = False
    confirmed: float = math.inf


@dataclass
class Authority:
    """What the settings said about a chat, from when their writing began until the next had ended."""

    # None while the user is blocked.
    employee: str | None
    version: object
    since: float
    until: float = math.inf


@dataclass
class Ledger:
    messages: dict = field(default_factory=dict)
    turns: list = field(default_factory=list)
    shown: list = field(default_factory=list)
    # By ingress id, then by revision and action: however often it is asked, that is one consent.
    acts: dict = field(default_factory=partial(defaultdict, dict))
    authorities: dict = field(default_factory=partial(defaultdict, list))
    # Spans in which half a file stood for so long that the service was entitled to believe it.
    anything_goes: list = field(default_factory=list)
    # The operator's final view, by ingress id.
    listed: dict = field(default_factory=dict)
    integrity: str = "ok"
    # By ingress id, each reason that the Admin saw it parked with, and when that was first seen.
    parkings: dict = field(default_factory=partial(defaultdict, dict))
    # The tags for which a runtime answered with an error.
    failed_calls: set = field(default_factory=set)
    # Each time that an employee's server broke its connections: the employee and the time.
    cuts: list = field(default_factory=list)
    # Outages that lasted long enough to be owed an alert: the cause, the start and the end.
    outages: list = field(default_factory=list)
    # By turn number, when its user tapped Approve.
    approvals: dict = field(default_factory=dict)
    alerts: list = field(default_factory=list)
    copies: list = field(default_factory=list)
    # The metadata of the activity feed's entries.
    feed: list = field(default_factory=list)
    # By an unsent message's secret, the home's files that hold it at the end.
    secrets_found: dict = field(default_factory=dict)
    # By chat, when its user first asked for staff, and the spans in which staff are known to have had it.
    asked_for_staff: dict = field(default_factory=dict)
    with_staff: dict = field(default_factory=partial(defaultdict, list))
    # By their texts.
    from_staff: dict = field(default_factory=dict)
    # It is odd from the taking of a backup until that has been restored.
    restore_steps: int = 0
    # The ids of events that arrived after a backup that was then restored.
    forgotten: set = field(default_factory=set)

    def drop_forgotten(self):
        """The service promises nothing about these, not even to recognise a duplicate."""
        self.messages = {
            tag: one for tag, one in self.messages.items() if one.ingress_id not in self.forgotten
        }
        for turn in self.turns:
            turn.tags = [tag for tag in turn.tags if tag in self.messages]
