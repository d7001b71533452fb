"""An employee's three lists of tools, as Claude Code's permission rules and as answers to its prompts."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

import orjson

from ingress.config import messages
from ingress.config.employee import Capabilities
from workers.runtimes.base import RuntimeUnavailable, Turn

# Used only to correct the letter case of a name and to catch typos. Any other tool may be named too.
_COMMON = {
    name.lower(): name
    for name in (
        "Agent",
        "Bash",
        "Edit",
        "Glob",
        "Grep",
        "NotebookEdit",
        "Read",
        "WebFetch",
        "WebSearch",
        "Write",
    )
}
_RULE = re.compile(r"([A-Za-z][\w-]*)\s*(\(.+\))?")
# The card shows all that the user consents to, so it must fit in one LINE message.
_MAX_SHOWN = 1500


class Tools:
    """A rule is a tool's name, or a name and a pattern such as `Bash(git log *)`."""

    def __init__(self, capabilities: Capabilities) -> None:
        self.allow = _rules("allowed_tools", capabilities.allowed_tools)
        self.ask = _rules("approval_required_tools", capabilities.approval_required_tools)
        self.deny = _rules("denied_tools", capabilities.denied_tools)

    @property
    def offered(self) -> list[str]:
        """The tools that exist for the model at all."""
        return sorted(_names(self.allow + self.ask) - set(self.deny))

    def decide(self, turn: Turn, prompt: dict[str, Any]) -> dict[str, Any]:
        """Claude Code prompts for whatever no rule allows or denies. Only approval rules reach the user."""
        tool, given = prompt["tool_name"], prompt["input"]
        by_rule = "matched_ask_rule" in prompt or prompt.get("decision_reason_type") == "rule"
        if not (tool in self.ask or (tool in _names(self.ask) and (by_rule or tool in self.allow))):
            return _denied("This employee is not permitted to do that.")
        # The description is left out, because it is only the model's own claim about what the tool will do.
        details = "\n".join(f"{key}: {_shown(value)}" for key, value in given.items() if key != "description")
        if len(details) > _MAX_SHOWN:
            return _denied(f"Too long to show to the user for approval: keep under {_MAX_SHOWN} characters.")
        if not turn.controls.approve(
            turn.wording.say(messages.TOOL_APPROVAL, tool=tool, details=details)
        ).approved:
            return _denied("The user did not approve this.")
        return {"behavior": "allow", "updatedInput": given}


def _rules(key: str, written: Iterable[str]) -> list[str]:
    """Check each rule. Claude Code silently skips an invalid one, and a skipped rule protects nothing."""
    rules = []
    for number, text in enumerate(written, 1):
        if not (rule := _RULE.fullmatch(text.strip())):
            raise RuntimeUnavailable(f'agent.toml: {key}: entry {number} must be like "Read" or "Bash(ls *)"')
        name = rule[1]
        if name.lower() not in _COMMON and (near := difflib.get_close_matches(name.lower(), _COMMON, 1, 0.8)):
            raise RuntimeUnavailable(f"agent.toml: {key}: no tool {name} (did you mean {_COMMON[near[0]]}?)")
        rules.append(_COMMON.get(name.lower(), name) + (rule[2] or "").removesuffix("(*)"))
    return rules


def _names(rules: Iterable[str]) -> set[str]:
    return {rule.partition("(")[0] for rule in rules}


def _shown(value: object) -> str:
    text = value if isinstance(value, str) else orjson.dumps(value).decode()
    # Invisible and direction-changing characters could make one command look like another.
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def _denied(message: str) -> dict[str, Any]:
    return {"behavior": "deny", "message": message}
