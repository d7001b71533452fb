"""Checks whether each forwarded bot sends its replies through the service."""

from collections.abc import Iterator
from contextlib import suppress

from cli.doctor.finding import DATABASE_ERRORS, Finding
from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.operations import bot_status
from ingress.operations.bot_status import EXPLANATIONS
from ingress.platform.translations import OperatorText

_POINT_SDK = OperatorText("point the bot's SDK at {url}: docs/existing-bot.md has the line for each SDK")
_FINDINGS = {
    True: Finding("bot", "ok", EXPLANATIONS[True]),
    False: Finding("bot", "warning", EXPLANATIONS[False], _POINT_SDK),
    None: Finding("bot", "note", EXPLANATIONS[None], _POINT_SDK),
}


def replies(settings: Settings) -> Iterator[Finding]:
    url = bot_status.proxy_url(settings.latest().config.gateway)
    with suppress(*DATABASE_ERRORS), Inbox(settings.home, read_only=True) as inbox:
        for bot in bot_status.report(inbox, settings):
            yield _FINDINGS[bot["replies_through_proxy"]](employee=bot["employee"], url=url)
