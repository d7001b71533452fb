"""Keeping the ids that LINE gave to our messages, so that a customer's quote of one is recognised."""

import itertools
from collections.abc import Sequence
from functools import partial

import orjson

from ingress.delivery.pickup import PendingAnswer
from ingress.delivery.sending import Sent
from ingress.inbox import message_ids
from ingress.inbox.events import Event
from ingress.inbox.storage.writer import Writer
from ingress.platform.tasks import spawn


def keep(writer: Writer, sent: Sent, event: Event, pending: Sequence[PendingAnswer] = ()) -> None:
    """Store the ids without waiting, so that they share the commit that records the delivery."""
    if sent.kind != "accepted":
        return
    try:
        ids = [str(message["id"]) for message in orjson.loads(sent.response)["sentMessages"]]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return
    # Pending answers come first in a request.
    seqs = itertools.chain(
        (one.event.seq for one in pending for _ in one.messages), itertools.repeat(event.seq)
    )
    spawn(writer.submit_with_retry(partial(message_ids.add_sent, sent=list(zip(ids, seqs, strict=False)))))
