"""The keys of access.toml, and what they say about one sender in one conversation."""

import re
from typing import NamedTuple

from attrs import frozen

from ingress.config import schema
from ingress.config.schema import Unreadable
from ingress.platform.digests import mask, mask_ids

_NAME = "access.toml"
_ID = re.compile(r"#[0-9a-f]{12}|[\w-]+", re.ASCII)
_LISTS = ("allowed_users", "blocked_users", "allowed_conversations", "admin_users")


@frozen
class Global:
    allowed_users: tuple[str, ...] = ()
    blocked_users: tuple[str, ...] = ()
    allowed_conversations: tuple[str, ...] = ()
    admin_users: tuple[str, ...] = ()
    require_pairing: bool | None = None
    mention_only: bool | None = None


@frozen
class Conversation(Global):
    agent: str = ""


class AccessDecision(NamedTuple):
    """All that goes into a snapshot, so that an entry about someone else changes nothing."""

    allowed: bool = True
    admin: bool = False
    require_pairing: bool = False
    mention_only: bool = False
    bound_agent: str = ""
    conversation_agent: str = ""


_ANYONE = AccessDecision()


class _Rules:
    def __init__(self, where: str, keys: Global) -> None:
        self.keys = keys
        self.allowed_users, self.blocked_users, self.allowed_conversations, self.admin_users = (
            frozenset(_checked(f"{where}.{name}", entry) for entry in getattr(keys, name)) for name in _LISTS
        )

    def allow(self, user: set[str], conversation: set[str]) -> bool:
        return (
            # A sender without an id fails every check on users, because they might be a blocked user.
            (not self.blocked_users or (bool(user) and self.blocked_users.isdisjoint(user)))
            and (not self.allowed_users or not self.allowed_users.isdisjoint(user))
            and (not self.allowed_conversations or not self.allowed_conversations.isdisjoint(conversation))
        )


class Access:
    def __init__(self, data: bytes | None) -> None:
        file = schema.parse(_NAME, data or b"")
        if unknown := sorted(file.keys() - {"global", "conversations", "bindings"}):
            raise Unreadable(
                f"{_NAME}: unknown key {unknown[0]}: use [global], [conversations.ID] or [bindings]"
            )
        self._empty = not any(file.values())
        self._global = _Rules("global", schema.structure(_NAME, file.get("global", {}), Global, "global"))
        self._conversations = {
            _checked("conversations", key): _Rules(
                where := f"conversations.{key}", schema.structure(_NAME, keys, Conversation, where)
            )
            for key, keys in schema.table_of(_NAME, file, "conversations").items()
        }
        self._bindings = {}
        for user, agent in schema.table_of(_NAME, file, "bindings").items():
            if not isinstance(agent, str):
                raise Unreadable(f"{_NAME}: bindings.{user}: must be an employee's id, in quotes")
            self._bindings[_checked("bindings", user)] = agent.strip()

    @property
    def agents(self) -> set[str]:
        """Every employee that the file names."""
        named = {getattr(rules.keys, "agent", "") for rules in self._conversations.values()}
        return (named | set(self._bindings.values())) - {""}

    def decide(self, sender: str, conversation_id: str) -> AccessDecision:
        """The lists of every table that applies must all allow. For the switches, the conversation's wins."""
        if self._empty:
            return _ANYONE
        user, conversation = _spellings(sender), _spellings(conversation_id)
        own = [self._conversations[key] for key in sorted(conversation) if key in self._conversations]
        tables = [*own, self._global]
        return AccessDecision(
            allowed=all(rules.allow(user, conversation) for rules in tables),
            admin=any(not rules.admin_users.isdisjoint(user) for rules in tables),
            require_pairing=_first(*(rules.keys.require_pairing for rules in tables)),
            mention_only=_first(*(rules.keys.mention_only for rules in tables)),
            bound_agent=next((self._bindings[key] for key in sorted(user) if key in self._bindings), ""),
            conversation_agent=next(filter(None, (getattr(rules.keys, "agent", "") for rules in own)), ""),
        )


def _spellings(line_id: str) -> set[str]:
    return {line_id.lower(), mask(line_id)} if line_id else set()


def _first(*switches: bool | None) -> bool:
    return next((switch for switch in switches if switch is not None), False)


def _checked(where: str, entry: str) -> str:
    # An invalid entry is an error, because in a blocklist it would silently block nobody.
    if not _ID.fullmatch(entry := entry.strip().lower()):
        raise Unreadable(f"{_NAME}: {where}: {mask_ids(entry)!r} is neither one LINE id nor a # digest")
    return entry
