"""A hold keeps a group of events waiting while one cause lasts, such as a model that is down.

Admission sets such an event aside when it is next in line. From then on it costs the workers nothing, however
many there are. When the hold is lifted, the scheduler lets its events go again.
"""

from typing import Literal, NamedTuple

from ingress.inbox.lifecycle import Reason
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.storage.remembering import remembered

Kind = Literal["account", "runtime", "employee", "token", "settings"]

# The reason that an event shows while it waits for each kind of hold.
_REASONS: dict[Kind, Reason] = {
    "account": Reason.ACCOUNT_PAUSED,
    "runtime": Reason.RUNTIME_UNAVAILABLE,
    "employee": Reason.EMPLOYEE_PAUSED,
    "token": Reason.CHANNEL_TOKEN_UNUSABLE,
    "settings": Reason.SETTINGS_MISTAKE,
}
_SELECT = "SELECT key, cause, detail, since FROM ingress_holds WHERE lifted_at IS NULL"
_HELD = "SELECT seq, deadline FROM ingress_events INDEXED BY events_held WHERE held_for = ?1"


class Hold(NamedTuple):
    kind: Kind
    # The employee or the account.
    name: str
    # A code, and words for the operator. Neither quotes a message.
    cause: str
    detail: str | None
    since: float

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def reason(self) -> Reason:
        return _REASONS[self.kind]


def place(inbox: Inbox, kind: Kind, name: str, cause: str, detail: str | None = None) -> Hold:
    """Start a hold. If it is already in force, update its cause and keep its start time."""
    earlier = get(inbox, kind, name)
    hold = Hold(kind, name, cause, detail, earlier.since if earlier else inbox.now)
    inbox.db.execute(
        "INSERT OR REPLACE INTO ingress_holds VALUES (?, ?, ?, ?, NULL)",
        (hold.key, cause, detail, hold.since),
    )
    inbox.clear_remembered()
    return hold


def lift(inbox: Inbox, kind: Kind, name: str) -> None:
    inbox.db.execute(
        "UPDATE ingress_holds SET lifted_at = ? WHERE key = ? AND lifted_at IS NULL",
        (inbox.now, f"{kind}:{name}"),
    )
    inbox.clear_remembered()


@remembered
def get(inbox: Inbox, kind: Kind, name: str) -> Hold | None:
    row = inbox.db.execute(f"{_SELECT} AND key = ?", (f"{kind}:{name}",)).get
    return row and Hold(kind, name, *row[1:])


def in_force(inbox: Inbox, kind: Kind | None = None) -> list[Hold]:
    found = [Hold(*key.split(":", 1), *rest) for key, *rest in inbox.db.execute(f"{_SELECT} ORDER BY since")]
    return [hold for hold in found if kind in (None, hold.kind)]


def count_held(inbox: Inbox, hold: Hold) -> int:
    """How many chats have their next event set aside for this hold."""
    return int(inbox.db.execute(f"SELECT count(*) FROM ({_HELD})", (hold.key,)).get)


def first_destination(inbox: Inbox, hold: Hold) -> str | None:
    """The `destination` of the oldest event that is set aside for this hold."""
    query = (
        "SELECT account FROM ingress_events INDEXED BY events_held WHERE held_for = ? ORDER BY seq LIMIT 1"
    )
    destination: str | None = inbox.db.execute(query, (hold.key,)).get
    return destination


def lifted(inbox: Inbox) -> list[str]:
    """The keys of the holds that are over, but may still have events set aside."""
    return inbox.column("SELECT key FROM ingress_holds WHERE lifted_at IS NOT NULL")


def let_go(inbox: Inbox, key: str, limit: int) -> None:
    """Make some events of a lifted hold claimable. Those whose free reply token still works go first."""
    if key not in lifted(inbox):
        return
    newest = inbox.db.execute(f"{_HELD} ORDER BY seq DESC LIMIT ?2", (key, limit))
    urgent = [seq for seq, deadline in newest if deadline > inbox.now]
    oldest = [seq for seq, _ in inbox.db.execute(f"{_HELD} ORDER BY seq LIMIT ?2", (key, limit))]
    _clear(inbox, chosen := list(dict.fromkeys(urgent + oldest))[:limit])
    if len(chosen) < limit:
        inbox.db.execute("DELETE FROM ingress_holds WHERE key = ?", (key,))


def readmit(inbox: Inbox, key: str, after_seq: int, limit: int) -> int | None:
    """Have admission look at a hold's events again. Returns the seq to go on after, or None at the end."""
    seqs = [
        seq
        for seq, _ in inbox.db.execute(f"{_HELD} AND seq > ?2 ORDER BY seq LIMIT ?3", (key, after_seq, limit))
    ]
    _clear(inbox, seqs)
    return seqs[-1] if seqs else None


def _clear(inbox: Inbox, seqs: list[int]) -> None:
    inbox.db.executemany("UPDATE ingress_events SET held_for = NULL WHERE seq = ?", [(seq,) for seq in seqs])
    inbox.wake("ordinary")
