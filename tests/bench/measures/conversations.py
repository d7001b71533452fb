"""How long staff wait for the Conversations pages and for a search, with a long past."""

import asyncio
import random
import time

import requests

from ingress.conversations.transcripts import Transcripts
from ingress.inbox import chats
from ingress.inbox.storage.connection import Inbox
from ingress.platform import sqlite
from ingress.platform.digests import chat_id, digest
from ingress.platform.home import Home
from tests.bench import Broken, fill
from tests.bench.measures.console import EMAIL, PASSWORD, median_ms, require_ok

_MESSAGES_EACH = 10
_WAITING = 100
_PHRASES = (
    *("請問", "今天", "明天有開嗎", "我想訂", "六吋", "草莓蛋糕", "巧克力", "可以外送嗎", "多少錢", "謝謝"),
    *("好的", "週六取貨", "營業時間", "沒問題", "hello ", "birthday cake ", "is it open ", "thanks "),
)
# Each with whether it must be found. The last two are made of common parts, and so cost the index most.
_SEARCHES = {
    "one character": ("糕", True),
    "common word": ("蛋糕", True),
    "oldest message": ("榴槤千層", True),
    "English": ("Birthday", True),
    "number": ("0900000002", True),
    "name": ("顧客77", True),
    "absent": ("鳳梨酥", False),
    "absent, of common pairs": ("草莓蛋糕請問今天好的謝謝", False),
    "absent, of common words": ("hello thanks is it open birthday cake hello", False),
}
_MESSAGE = """
    INSERT INTO messages (chat, agent, turn, at, written_at, speaker, text, kind, event)
    VALUES (?1, 'assistant', ?2, ?3, ?3, ?4, ?5, 'text', ?6)
"""


async def staff(service, plan):
    def prepare():
        with (service.folder / "config.toml").open("a") as config:
            config.write("\n[transcripts]\nenabled = true\n")
        _fill(service, plan.stored_events)
        service.command("user", "add", EMAIL, "--password-stdin", stdin=PASSWORD)

    async with service.running(prepare=prepare):
        return await asyncio.to_thread(_time_all, service)


def _fill(service, messages):
    """One event for each customer's message and its answer, as the service would have left them."""
    users, home = messages // _MESSAGES_EACH, Home(service.folder)
    fill.answered(service, messages // 2, users)
    with Inbox(home) as inbox, inbox.transaction():
        inbox.db.pragma("cache_size", -200_000)
        while chats.is_behind(inbox):
            chats.catch_up(inbox)
        inbox.db.execute("UPDATE ingress_chats SET name = '顧客' || (last_seq % 1000)")
        inbox.db.execute(
            "INSERT INTO ingress_handovers SELECT chat, last_seq, 'keyword', ?1, ?1 + 3600, NULL, 1"
            " FROM ingress_chats LIMIT ?2",
            (inbox.now, _WAITING),
        )
    with Transcripts(home) as transcripts:
        transcripts._db.pragma("cache_size", -200_000)
        with sqlite.immediate(transcripts._db):
            transcripts._db.executemany(_MESSAGE, _messages(messages, users))
        while transcripts.index_more(10_000):
            continue


def _messages(count, users):
    chance, now = random.Random(0), time.time()
    for number in range(count // 2):
        chat, event = _chat(number % users), digest("line", fill.ACCOUNT, str(number))
        for speaker, length in (("customer", 3), ("employee", 4)):
            text = "".join(chance.choices(_PHRASES, k=length)) if number else "有榴槤千層嗎"
            phone = f" 09{number:08}" if number % 20 == 2 else ""
            yield chat, number, now, speaker, text + phone, event


def _chat(user):
    return chat_id(fill.ACCOUNT, f"U{user:032x}")


def _time_all(service):
    url = f"http://127.0.0.1:{service.admin_port}"
    with requests.Session() as session:
        session.trust_env = False
        require_ok(session.post(f"{url}/login", data={"email": EMAIL, "password": PASSWORD}))

        def get(path, expected, query=None):
            page = require_ok(session.get(url + path, params=query, allow_redirects=False)).text
            if expected not in page:
                raise Broken(f"{path} with {query} does not show {expected}")

        listed, empty = 'class="card flush chats"', 'class="card empty"'
        times = {
            "list": median_ms(get, "/conversations", listed),
            "list, far back": median_ms(get, "/conversations", listed, {"before": _far_back(service)}),
            "conversation": median_ms(get, f"/conversations/{_chat(0)}", "榴槤千層"),
        }
        for name, (text, is_found) in _SEARCHES.items():
            expected = listed if is_found else empty
            times[f"search, {name}"] = median_ms(get, "/conversations", expected, {"search": text})
    return {"slowest_request_ms": max(times.values()), **times}


def _far_back(service):
    with Inbox(Home(service.folder), read_only=True) as inbox:
        return inbox.db.execute("SELECT min(last_seq) + 100 FROM ingress_chats").get
