"""The ten states of an event, and the reason codes that rules depend on."""

from typing import Literal, get_args

Status = Literal[
    "ready",
    "claimed",
    "dispatching",
    "completed",
    "failed_before_dispatch",
    "undelivered",
    "uncertain",
    "quarantined",
    "closed",
    "merged",
]
Lane = Literal["ordinary", "decision"]

STATUSES: tuple[Status, ...] = get_args(Status)
RUNNING = ("claimed", "dispatching")
# While an event is in one of these, the later ones of its conversation wait.
BLOCKING = ("ready", *RUNNING, "uncertain", "quarantined")
# Waiting for a person.
PARKED = ("uncertain", "quarantined", "undelivered", "failed_before_dispatch")

CHANGED = "account_route_authorization_changed"
# Quarantined for these, an event never ran and may be retried.
RETRYABLE = ("revalidation_unavailable", "snapshot_unavailable")
LATE = ("late_reply_expired", "redelivered_reply_token_not_used")
# Parked for these, an event needs nobody.
EXPECTED = ("awaiting_pickup", "pickup_expired", "conversation_halted")
