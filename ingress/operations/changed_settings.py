"""Tells an operator which settings differ from an event's snapshot."""

from collections.abc import Iterable

from ingress.platform.translations import Language, OperatorText

_PREFIX = "changed: "
_CHANGED = OperatorText("What changed: {settings}.")
_NAMED = OperatorText("{meaning} ({name})")
_MEANINGS = {
    "route": OperatorText("which employee gets the message"),
    "channel_credentials": OperatorText("the account's channel secret"),
    "permissions.allowed_channels": OperatorText("the employee's channels"),
    "capabilities.allowed_tools": OperatorText("the tools that the employee may use"),
    "capabilities.denied_tools": OperatorText("the tools that the employee may not use"),
    "capabilities.approval_required_tools": OperatorText("the tools that need approval"),
    "container.sandbox_enabled": OperatorText("whether the employee runs in the sandbox"),
    "container.network_access": OperatorText("the sandbox's network access"),
    "agent.status": OperatorText("whether the employee takes messages"),
    "access.allowed": OperatorText("whether access.toml lets the sender in"),
    "access.admin_users": OperatorText("whether the sender is an admin"),
    "access.require_pairing": OperatorText("whether the sender is paired"),
    "access.mention_only": OperatorText("whether a group must mention the account"),
}


def names_in(*details: str | None) -> list[str]:
    """The settings that these values of `event.detail` name, each once."""
    lists = (one.removeprefix(_PREFIX) for one in details if one and one.startswith(_PREFIX))
    return list(dict.fromkeys(name for names in lists for name in names.split(", ")))


def describe(language: Language, names: Iterable[str]) -> str:
    """One sentence, or nothing if there are no names."""
    described = [
        _NAMED(language, meaning=_MEANINGS[name](language), name=name) if name in _MEANINGS else name
        for name in names
    ]
    return (
        _CHANGED(language, settings=("; " if language == "en" else "；").join(described)) if described else ""
    )
