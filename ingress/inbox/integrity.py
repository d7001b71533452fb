"""Finding stored text that cannot be parsed. SQLite's own checks do not look inside a value."""

from collections.abc import Iterator

import orjson

from ingress.inbox import answers
from ingress.inbox.payloads import Damaged, Payload
from ingress.inbox.storage.connection import Inbox


def unreadable(inbox: Inbox) -> Iterator[str]:
    """The ids of the events whose payload or saved answer is damaged."""
    query = """
        SELECT seq, e.id, CAST(p.event AS BLOB), CAST(p.merged AS BLOB), CAST(p.request AS BLOB)
        FROM (SELECT seq FROM ingress_payload UNION SELECT seq FROM ingress_answers)
            CROSS JOIN ingress_events e USING (seq) LEFT JOIN ingress_payload p USING (seq)
    """
    for seq, ingress_id, event, merged, request in inbox.db.execute(query):
        try:
            if event is not None:
                Payload.load(event, merged, request)
            if answer := answers.get(inbox, seq):
                answer.body  # noqa: B018
                orjson.loads(answer.outcome or b"null")
        except (Damaged, orjson.JSONDecodeError, UnicodeDecodeError):
            yield ingress_id
