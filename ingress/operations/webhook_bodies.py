"""The JSON body of an alert for an http(s) notify_url.

Slack, Google Chat and most other receivers show `text`. Discord and Teams need fields of their own, and
ignore `text`. They are recognised by the path, since each has many host names.
"""

import re
from typing import Any
from urllib.parse import urlsplit

_DISCORD = re.compile(r"/api(/v\d+)?/webhooks/\d+/[^/]+/?")
_DISCORD_MAX_CHARACTERS = 2000
_TEAMS_WORKFLOW = re.compile(r".*/workflows/[^/]+/triggers/[^/]+/paths/invoke/?")


def body_for(url: str, text: str) -> dict[str, Any]:
    path = urlsplit(url).path
    if _DISCORD.fullmatch(path):
        return {"text": text, "content": text[:_DISCORD_MAX_CHARACTERS], "allowed_mentions": {"parse": []}}
    if _TEAMS_WORKFLOW.fullmatch(path):
        return {"text": text, "type": "message", "attachments": [_adaptive_card(text)]}
    return {"text": text}


def _adaptive_card(text: str) -> dict[str, Any]:
    return {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": {
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": [{"type": "TextBlock", "text": line, "wrap": True} for line in text.splitlines()],
        },
    }
