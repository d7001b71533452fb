"""Writes the files in schema_1/. It runs against commit 47d9e0a, not against this checkout: see README.md."""

import json
import re
import tarfile
import tempfile
import threading
import time
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

import apsw
import attrs
from backend import Backend

from ingress.line.simulator import Fault
from tests import dashboard, operating
from tests.service import Service, wait_for

OUT = Path(__file__).with_name("schema_1")
# The middle of a month, so that the recorded spending falls in the same month in every time zone.
BEGINS_AT = datetime(2026, 6, 15, 12, tzinfo=UTC).timestamp()
# A message that is this old has no usable reply token, so its answer goes by Push.
LATE = 70


class Recording:
    def __init__(self, service, backend):
        self.service, self.line, self.backend = service, service.line, backend
        self.second_account = self.line.add_account()
        # Each scenario has a conversation of its own, named like its main event.
        self.chats = defaultdict(self.line.user)
        self.events, self.facts = {}, {}

    def post(self, name, event, status=None, reason=..., account=None):
        self.service.post(event, account=account)
        self.events[name] = (event, account)
        wait_for(lambda: self.service.row(event, account)["snapshot"] or status)
        if status:
            self.service.wait(event, status, reason, account=account)
        return event

    def say(self, name, text, status=None, reason=..., *, user=None, account=None, **options):
        event = self.line.text(self.chats[user or name], text, **options)
        return self.post(name, event, status, reason, account)

    def id(self, name):
        return self.service.id_of(*self.events[name])

    def set_up(self):
        service, chats, second = self.service, self.chats, self.second_account
        for group in ("halted_group", "pairing_group", "sales_group"):
            chats[group] = self.line.group()
        self.line.quota, self.line.usage = 500, 120
        account = {"name": "shop", "channel_token": second.token, "channel_secret": second.secret}
        service.configure(channels={"line": {"accounts": [account | {"agent_id": "shop"}]}})
        service.switch(line_worker_slots=16)
        for employee in ("assistant", "sales", "support", "shop", "changed"):
            service.scripted(employee)
        service.employee(
            "sales",
            agent={"display_name": "業務小美", "trigger": "mei"},
            channels={"public_trigger": True},
            permissions={"allowed_channels": ["line"]},
            capabilities={"denied_tools": ["Bash", "Write"], "approval_required_tools": ["Edit"]},
            container={"sandbox_enabled": False, "network_access": True},
        )
        service.edit("presets/careful/preset.toml", capabilities={"denied_tools": ["Bash"]})
        service.employee("support", agent={"preset": "careful"})
        service.employee(
            "model",
            model={"preferred": "small", "input_cents_per_million": 1000, "output_cents_per_million": 2000},
            budget={"daily_cap_cents": 100, "monthly_limit_cents": 1000},
        )
        self.backend.connect(service)
        bindings = {
            "bound": "support",
            "already_void": "changed",
            "quarantined": "changed",
            **dict.fromkeys(("budget", "closed"), "model"),
            **dict.fromkeys(("forwarded", "bot_replied", "bot_reply_unsent"), "bot"),
        }
        pairing = {chats[name]: {"require_pairing": True} for name in ("paired", "unpaired", "pairing_group")}
        service.access(
            {"admin_users": [chats["admin"]]},
            bindings={chats[name]: employee for name, employee in bindings.items()},
            conversations=pairing | {chats["sales_group"]: {"agent": "sales"}},
        )
        dashboard.add_user(service)
        dashboard.add_user(service, "manager@example.com", "manager")
        self.admin = dashboard.admin(service.start())
        self.facts["access_token"] = self.admin.token

    def pair(self, user):
        self.service.ask(self.chats[user], f"/pair {self.service.json('pair')['code']}")

    def pause(self, paused):
        self.service.switch(line_paused=paused)

    def finished_and_parked(self):
        service, line, halted = self.service, self.line, self.chats["halted_group"]
        self.say("completed", "hello", "completed")
        self.say("history", "my name is Lin", "completed", user="budget")
        self.say("kept_history", "keep this", "completed", user="closed")
        line.fail("reply", Fault(status=400, message="refused"), times=2)
        self.say("closed", "forget this", "undelivered", "reply_rejected")
        self.say("undelivered", "refused once", "undelivered", "reply_rejected")
        self.say("rerun", "sh:test -e gate-rerun && echo second run", "undelivered")
        service.open_gate("rerun")
        self.events["uncertain"] = (operating.crash(service, self.chats["uncertain"]), None)
        self.say("behind_uncertain", "next in line", user="uncertain")
        self.say("stop", "!STOP", "completed", user="admin", group=halted)
        self.say("halted", "anyone?", "failed_before_dispatch", "conversation_halted", group=halted)
        self.pair("paired")
        self.say("armed", "@sales", "completed")
        service.switch(line_late_reply="button")
        self.say("pickup", "slow answer", "undelivered", "awaiting_pickup", age=LATE)
        service.switch(line_late_reply="push")
        self.pause(True)
        self.say("quarantined", "too late")
        service.employee("changed", capabilities={"denied_tools": ["Bash"]})
        self.say("merged", "first part", user="merging")
        self.say("merging", "hold:merging")
        # The first message leads the turn, and the second one joins it.
        self.events["merged"], self.events["merging"] = self.events["merging"], self.events["merged"]
        self.pause(False)
        service.wait(self.events["quarantined"][0], "quarantined")
        service.wait(self.events["merged"][0], "merged")
        wait_for(lambda: len(service.json("status")["quota"]) == 2)
        self.facts["quota"] = service.json("status")["quota"]

    def running(self):
        service, line, never = self.service, self.line, Fault(hold=threading.Event())
        self.say("card", "sh:duduclaw turn approve 'Delete it?'", "dispatching")
        card = line.wait(lambda: re.search(r"[0-9a-f-]{36}", " ".join(line.texts(self.chats["card"]))))
        self.facts["card"] = card[0]
        line.fail("content", never)
        self.post("download", line.media(self.chats["download"], "image", b"picture"), "claimed")

        def held_push(name, text, **options):
            line.fail("push", never)
            event = self.say(name, text, "dispatching", age=LATE, **options)
            line.wait(lambda: any(f"re: {text}".encode() in call.raw for call in line.calls))
            return event

        group = self.chats["pairing_group"]
        held_push("being_sent", "on its way", user="paired", group=group)
        self.facts["retry_key"] = next(
            call.headers["X-Line-Retry-Key"] for call in line.calls if b"re: on its way" in call.raw
        )
        self.say("paired_later", "paired meanwhile", group=group)
        self.pair("paired_later")
        self.post("unsend", line.unsend(held_push("tainted", "taken back")), "completed")

        self.backend.bot_answers.clear()
        line.fail("push", Fault(status=500), times=None)
        for name, age in (("bot_replied", 0), ("bot_reply_unsent", LATE)):
            token = self.say(name, name, "dispatching", age=age)["replyToken"]
            service.http.post(
                f"{service.admin_url}/v2/bot/message/reply",
                json={"replyToken": token, "messages": [{"type": "text", "text": f"bot: {name}"}]},
                headers={"Authorization": f"Bearer {line.token}"},
            )
        retried = self.say("to_send_again", "try again", "ready", "delivery_retry", age=LATE)
        self.pause(True)
        time.sleep(2)
        service.wait(retried, "ready", "delivery_retry")

    def waiting(self):
        self.say("plain", "plain 你好")
        self.say("called", "@業務小美 called")
        self.say("bound", "bound")
        self.say("paired", "paired")
        self.say("admin", "@support from the admin")
        self.say("in_group", "in a group", group=self.chats["sales_group"])
        self.say("budget", "what is my name?")
        self.say("second_account", "second account", account=self.second_account)
        self.say("forwarded", "for the bot")
        self.say("already_void", "never runs")
        self.service.employee("changed", capabilities={"denied_tools": ["Bash", "Write"]})
        operating.approved(
            self.service, self.admin, "rerun", self.id("rerun"), "--note", "fixed", "--confirm-duplicate-risk"
        )

    def requests_and_crash(self):
        service = self.service
        self.facts["approval"] = operating.request(
            service, "resend", self.id("undelivered"), "--note", "again"
        )
        self.admin.approve(operating.request(service, "resolve", self.id("uncertain"), "--note", "seen"))
        close = ("resolve", self.id("closed"), "--note", "done")
        self.admin.approve(operating.request(service, *close))
        self.facts["pairing_code"] = service.json("pair")["code"]
        service.kill()
        # With the history locked, closing an event leaves a note that its text is still to be erased.
        history = apsw.Connection(str(service.home.sessions))
        history.execute("BEGIN IMMEDIATE")
        assert service.cli(*operating.OPS, *close).returncode == 0
        history.close()
        self.facts["paired"] = service.json("pair", "list")["paired"]

    def save(self):
        service = self.service
        marks = {row["name"] for row in service.sql("SELECT name FROM ingress_marks")}
        assert marks >= {"armed", "closed_message", "halted", "paired", "pairing_code", "quota", "tainted"}
        assert len(service.sql("SELECT 1 FROM ingress_answers WHERE outcome IS NOT NULL")) == 2
        assert not (unused := service.sql("SELECT status FROM ingress_counts WHERE NOT events")), unused
        assert service.cli("export", "--out", OUT / "archive.tar.gz").returncode == 0
        with tarfile.open(OUT / "home.tar.gz", "w:gz") as tar:
            for path in sorted(set(service.home.root.iterdir()) - {service.home.run}):
                tar.add(path, path.name)
        events = {
            name: {key: service.row(*posted)[key] for key in ("id", "status", "reason")}
            for name, posted in self.events.items()
        }
        facts = self.facts | {
            "time": service.now(),
            "accounts": [attrs.asdict(one) for one in (self.line.account, self.second_account)],
            "chats": self.chats,
            "picture_id": self.events["download"][0]["message"]["id"],
            "events": events,
        }
        (OUT / "facts.json").write_text(json.dumps(facts, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service, Backend() as backend:
        service.step_clock(BEGINS_AT - time.time())
        recording = Recording(service, backend)
        recording.set_up()
        recording.finished_and_parked()
        recording.running()
        recording.waiting()
        recording.requests_and_crash()
        recording.save()
