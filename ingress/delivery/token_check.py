"""Asks LINE which channel an account's token belongs to, and stores the answer."""

from contextlib import suppress
from functools import partial

from ingress.config.accounts import Account
from ingress.inbox import credentials, holds
from ingress.inbox.storage.connection import Inbox, Unavailable
from ingress.inbox.storage.writer import Writer
from ingress.line.api import Client
from ingress.line.webhook import string
from ingress.platform import transport
from ingress.platform.threads import run_in_thread


async def check(writer: Writer, client: Client, account: Account) -> None:
    """If LINE gives no clear answer, nothing is stored."""
    with suppress(transport.NotSent, transport.Interrupted, Unavailable):
        info = await run_in_thread(client.call, "GET", "/v2/bot/info")
        if info.status == 200 and (destination := string(info.fields, "userId")):
            await writer.submit(partial(_accept, account=account, destination=destination))
        elif info.status == 401:
            await writer.submit(partial(_refuse, account=account))


def _accept(inbox: Inbox, account: Account, destination: str) -> None:
    credentials.record(inbox, account, destination)
    # If it is another channel's token, admission places a new hold with that cause.
    holds.lift(inbox, "token", account.name)


def _refuse(inbox: Inbox, account: Account) -> None:
    """Only update an existing hold. A forwarded bot that has its own tokens may never need ours."""
    if holds.get(inbox, "token", account.name):
        holds.place(inbox, "token", account.name, "token_refused")
