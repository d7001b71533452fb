"""[[channels.line.copies]]: further receivers of a channel's events."""

import re
from typing import NamedTuple

from attrs import field, fields, frozen

from ingress.config.salvage import nearest
from ingress.config.schema import Table, header_names, http_url
from ingress.line.webhook import string, table


@frozen
class Receiver:
    name: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(factory=dict, validator=header_names, repr=False, hash=False)
    accounts: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    secret: str = field(default="", repr=False)

    def __attrs_post_init__(self) -> None:
        # The name appears in logs, alerts and metric labels.
        if not re.fullmatch(r"[\w.-]{1,64}", self.name):
            raise ValueError("name must be 1 to 64 letters, digits, dots, hyphens or underscores")
        if not self.url:
            raise ValueError("url must not be empty")
        if not self.url.startswith("secret://"):
            http_url(self, fields(Receiver).url, self.url)


def unique_names(_: object, __: object, receivers: tuple[Receiver, ...]) -> None:
    if len({receiver.name for receiver in receivers}) < len(receivers):
        raise ValueError("two copies have the same name")


class Subscription(NamedTuple):
    """Which events a receiver gets. An empty set means all, and both sets are in lower case."""

    receiver: str
    accounts: frozenset[str]
    events: frozenset[str]

    def covers(self, account_name: str, event_type: str) -> bool:
        return (not self.accounts or account_name.lower() in self.accounts) and (
            not self.events or event_type.lower() in self.events
        )


def subscriptions(config: Table) -> tuple[Subscription, ...]:
    """Read leniently, so that copies are still queued while config.toml has a mistake in it."""
    entries = table(table(config, "channels"), "line").get("copies")
    found = {
        name: Subscription(name, _words(entry, "accounts"), _words(entry, "events"))
        for entry in (entries if isinstance(entries, list) else ())
        if isinstance(entry, dict) and (name := string(entry, "name").strip())
    }
    return tuple(found.values())


def _words(entry: Table, key: str) -> frozenset[str]:
    # A misspelt filter still counts. Without it, the receiver would get other accounts' events.
    value = next((entry[written] for written in nearest(key, entry)), None)
    return frozenset(
        str(word).strip().lower() for word in (value if isinstance(value, list) else [value]) if word
    )
