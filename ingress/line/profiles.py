"""The display names of the people in a chat."""

from urllib.parse import quote

from ingress.line.api import Client
from ingress.line.webhook import string
from ingress.platform import transport


def display_name(client: Client, conversation: str, user: str) -> str:
    """Empty if LINE does not give it. In a group, LINE also names members who are not our friends."""
    path = f"/v2/bot/profile/{quote(user, safe='')}"
    if conversation != user:
        kind = "room" if conversation.startswith("R") else "group"
        path = f"/v2/bot/{kind}/{quote(conversation, safe='')}/member/{quote(user, safe='')}"
    return _field(client, path, "displayName")


def chat_name(client: Client, conversation: str) -> str:
    """Of a person or a group. Empty if LINE does not give it, as for a room."""
    if conversation.startswith("C"):
        return _field(client, f"/v2/bot/group/{quote(conversation, safe='')}/summary", "groupName")
    return "" if conversation.startswith("R") else display_name(client, conversation, conversation)


def _field(client: Client, path: str, name: str) -> str:
    try:
        return string(client.call("GET", path).fields, name)
    except (transport.NotSent, transport.Interrupted):
        return ""
