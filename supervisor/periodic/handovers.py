"""Periodic tasks for staff: ending handovers, and keeping the Conversations page up to date."""

import asyncio
from functools import partial

from ingress.config.settings import View
from ingress.conversations.transcripts import Transcripts
from ingress.inbox import chats
from ingress.inbox.events import Event
from ingress.line import profiles
from ingress.operations import handover
from ingress.platform.home import Home
from ingress.platform.threads import run_in_thread
from ingress.process import Process
from ingress.routing import channels

_NAMES_AT_ONCE = 8
_NAMED_CHATS = 500
# Between batches, so that workers get the database's lock.
_PAUSE_SECONDS = 0.02


async def watch(process: Process) -> None:
    if handover.any_due(process.inbox):
        await process.writer.submit(partial(handover.do_what_is_due, view=process.settings.settled()))


async def list_chats(process: Process) -> None:
    if chats.is_behind(process.inbox):
        await process.writer.submit(chats.catch_up)


async def fetch_names(process: Process) -> None:
    """Fetch display names from LINE. Without transcripts, this is done only for chats that are with staff."""
    view = process.settings.settled()
    if view.config.channel_ingress.line_enabled:
        among_newest = _NAMED_CHATS if view.config.transcripts.enabled else 0
        unnamed = chats.without_name(process.inbox, among_newest, _NAMES_AT_ONCE)
        await asyncio.gather(*(_fetch_name(process, view, chat.latest) for chat in unnamed))


async def index_transcripts(process: Process) -> None:
    while process.settings.settled().config.transcripts.enabled and await run_in_thread(_index, process.home):
        await asyncio.sleep(_PAUSE_SECONDS)


async def _fetch_name(process: Process, view: View, event: Event) -> None:
    name = ""
    if account := channels.account_of(view, process.inbox, event):
        name = await run_in_thread(profiles.chat_name, view.client(account), event.conversation)
    await process.writer.submit(partial(chats.set_name, chat=event.chat, name=name))


def _index(home: Home) -> bool:
    with Transcripts(home) as transcripts:
        return transcripts.index_more()
