"""One thing that was said in a conversation."""

from typing import Literal, NamedTuple

Speaker = Literal["customer", "employee", "staff"]


class Message(NamedTuple):
    """The columns are explained in schema/2.sql."""

    speaker: Speaker
    text: str
    kind: str = "text"
    written_at: float = 0
    event: str | None = None
    sender: str | None = None
    name: str | None = None
    line_id: str | None = None
    quotes: str | None = None
    attachment: str | None = None
    media_type: str | None = None
    details: str | None = None
