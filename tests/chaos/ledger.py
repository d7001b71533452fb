"""All that was seen from outside the service, timed on the harness's own clock."""

import math
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field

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


@dataclass
class Turn:
    """One run, as the runtime saw it. Each part of its answer begins "turn N part K"."""

    employee: str
    tags: list
    parts: int
    started: float
    ended: float = math.inf


@dataclass
class Shown:
    """One text that LINE put on a screen."""

    chat: str
    text: str
    reply_token: str | None
    at: float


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
    acts: dict = field(default_factory=lambda: defaultdict(dict))
    authorities: dict = field(default_factory=lambda: defaultdict(list))
    # Spans in which half a file stood for so long that the service was entitled to believe it.
    anything_goes: list = field(default_factory=list)
    # The operator's final view, by ingress id.
    listed: dict = field(default_factory=dict)
    integrity: str = "ok"
