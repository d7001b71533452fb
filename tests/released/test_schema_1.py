"""A home and an archive that release 0.1.0 wrote open whole. README.md says what they hold."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from ingress.routing.intent import PICKUP_DATA
from simulator.line import Fault
from simulator.line.records import Account
from tests import dashboard, operating
from tests.operating import OPS
from tests.released.backend import Backend
from tests.service import wait_for

FILES = Path(__file__).with_name("schema_1")
FACTS = json.loads((FILES / "facts.json").read_text())
CHATS, EVENTS = FACTS["chats"], FACTS["events"]
ID = {name: event["id"] for name, event in EVENTS.items()}
FIRST_ACCOUNT, SECOND_ACCOUNT = (Account(**fields) for fields in FACTS["accounts"])
VOID = "account_route_authorization_changed"
# The waiting events of scripted employees: who takes the turn, the text, and where the answer goes.
WAITING = {
    "plain": ("assistant", "plain 你好", "plain"),
    "called": ("sales", "called", "called"),
    "bound": ("support", "bound", "bound"),
    "paired": ("assistant", "paired", "paired"),
    "paired_later": ("assistant", "paired meanwhile", "pairing_group"),
    "admin": ("support", "from the admin", "admin"),
    "in_group": ("sales", "in a group", "sales_group"),
    "second_account": ("shop", "second account", "second_account"),
}


class Released:
    """The service, with the recording's clock, and a simulator that knows its accounts and chats."""

    def __init__(self, service, backend):
        self.service, self.line, self.backend = service, service.line, backend
        line = self.line
        line.account, line.secret, line.token = FIRST_ACCOUNT, FIRST_ACCOUNT.secret, FIRST_ACCOUNT.token
        line.destination = FIRST_ACCOUNT.destination
        for account in (FIRST_ACCOUNT, SECOND_ACCOUNT):
            line.add_account(account)
        for chat in CHATS.values():
            # Building an event makes its chat known. Old reply tokens stay unknown, so answers go by Push.
            line.text(*((chat, "") if chat.startswith("U") else (CHATS["admin"], "", chat)))
        line.media(CHATS["download"], "image", b"picture", id=FACTS["picture_id"])
        service.step_clock(FACTS["time"] + 1 - service.now())

    def unpack_home(self):
        shutil.rmtree(self.service.home.agents)
        with tarfile.open(FILES / "home.tar.gz") as tar:
            tar.extractall(self.service.home.root, filter="data")
        return self.connect()

    def restore_archive(self):
        done = self.service.cli("restore", FILES / "archive.tar.gz")
        assert done.returncode == 0, done.stderr
        return self.connect()

    def connect(self):
        """Replace the addresses of servers that existed only during the recording."""
        self.service.configure(channels={"line_api_url": self.line.url, "line_data_url": self.line.url})
        self.backend.connect(self.service)
        for turns in self.service.home.agents.glob("*/turns"):
            turns.unlink()
        return self

    def start(self, *, paused=False):
        self.service.switch(line_paused=paused)
        self.admin = dashboard.Operator(self.service.start(), dashboard.EMAIL)
        return self

    def inspect(self, name):
        return self.admin.rpc("channel_ingress.inspect", ingress_id=ID[name])

    def wait(self, name, status, reason=...):
        """The event, once it has that status, and that reason if one is given."""
        seen = {}

        def reached():
            seen.update(self.inspect(name)["event"])
            return seen["status"] == status and reason in (..., seen["reason"])

        try:
            wait_for(reached)
        except TimeoutError:
            pytest.fail(f"{name}: wanted {status} {reason}, have {seen['status']} {seen['reason']}")
        return seen

    def resolve(self, name, action):
        event = self.inspect(name)["event"]
        self.admin.rpc(
            "channel_ingress.resolve",
            ingress_id=ID[name],
            expected_revision=event["revision"],
            expected_attempt=event["attempt"],
            action=action,
            note="checked",
            confirm_duplicate_risk=True,
        )

    def texts(self, chat):
        return self.line.texts(CHATS[chat])

    def listed(self):
        found = {event["id"]: event for event in self.service.json(*OPS, "list")["events"]}
        return {name: (found[ID[name]]["status"], found[ID[name]]["reason"]) for name in EVENTS}


@pytest.fixture
def released(service):
    with Backend() as backend:
        yield Released(service, backend)
        service.kill()


def recorded(*statuses):
    return {name: (one["status"], one["reason"]) for name, one in EVENTS.items() if one["status"] in statuses}


def test_events_keep_their_states_and_their_stories(released, service):
    released.unpack_home().start(paused=True)
    at_rest = recorded(
        "ready", "completed", "failed_before_dispatch", "undelivered", "uncertain", "quarantined", "closed"
    )
    assert (at_rest | recorded("merged")).items() <= released.listed().items()
    [attempt] = released.inspect("completed")["attempts"]
    assert (attempt["status"], attempt["delivered_via"]) == ("completed", "reply")
    assert [one["note"] for one in released.inspect("closed")["resolutions"]] == ["done"]
    assert released.inspect("undelivered")["event"]["has_answer"]
    assert released.inspect("merging")["merged"]


def test_every_waiting_event_runs_once_with_the_employee_that_it_was_given(released, service, line):
    released.unpack_home().start()
    for name, (employee, text, chat) in WAITING.items():
        released.wait(name, "completed")
        assert service.turns(employee).count(text) == 1, name
        assert released.texts(chat)[-1] == f"re: {text}"
    assert [sent.to for sent in line.sent if sent.account == SECOND_ACCOUNT] == [CHATS["second_account"]]
    for name in ("budget", "forwarded", "download", "rerun"):
        released.wait(name, "completed")
    assert (released.texts("budget"), released.texts("rerun")) == (["noted"], ["second run"])
    assert [event["message"]["text"] for event in released.backend.forwarded] == ["for the bot"]
    assert [path.read_bytes() for path in service.home.agents.glob("*/attachments/*/*")] == [b"picture"]
    # This one's employee was changed after its snapshot, before the upgrade.
    released.wait("already_void", "quarantined", VOID)
    assert service.turns("changed") == []
    quarantined = {name for name, (status, _) in released.listed().items() if status == "quarantined"}
    assert quarantined == {"quarantined", "already_void"}


@pytest.mark.parametrize("moment", ["before the first start", "after it"])
def test_an_old_snapshot_still_notices_a_change_of_authority(released, service, moment):
    released.unpack_home()
    if moment == "after it":
        released.start(paused=True).service.stop()
    service.employee("sales", capabilities={"denied_tools": []})
    service.employee("model", budget={"daily_cap_cents": 200})
    service.access(
        bindings={CHATS["bound"]: "sales"}, conversations={CHATS["paired"]: {"mention_only": True}}
    )
    released.start()
    for name in ("called", "in_group", "budget", "bound", "paired"):
        released.wait(name, "quarantined", VOID)
    released.wait("plain", "completed")
    assert service.turns("sales") == released.backend.prompts == []


def test_old_events_run_under_a_token_that_is_replaced_after_the_upgrade(released, service, line):
    released.unpack_home().start(paused=True)
    renewed = line.reissue()
    line.revoke(FIRST_ACCOUNT.token)
    service.configure(channels={"line_channel_token": renewed.token}, channel_ingress={"line_paused": False})
    for name in ("plain", "bound", "forwarded"):
        released.wait(name, "completed")
    assert [sent.account for sent in line.sent if sent.to == CHATS["plain"]][-1] == renewed


def test_saved_answers_go_out_without_another_turn(released, service, line):
    released.unpack_home().start()
    for name in ("being_sent", "to_send_again", "bot_replied", "bot_reply_unsent"):
        released.wait(name, "completed")
    # The same retry key lets LINE drop the answer if the Push before the crash did arrive.
    assert [sent.texts for sent in line.sent if sent.retry_key == FACTS["retry_key"]] == [["re: on its way"]]
    assert released.texts("to_send_again") == ["re: try again"]
    assert released.texts("bot_reply_unsent") == ["bot: bot_reply_unsent"]
    assert released.texts("bot_replied") == []
    assert released.inspect("bot_replied")["attempts"][-1]["delivered_via"] == "reply"

    assert released.texts("pickup") == []
    service.post(line.postback(CHATS["pickup"], PICKUP_DATA))
    released.wait("pickup", "completed")
    assert released.texts("pickup") == ["re: slow answer"]
    assert {"on its way", "try again", "slow answer"}.isdisjoint(service.turns())


def test_what_was_to_be_erased_is_erased(released, service, line):
    released.unpack_home()
    assert service.stored("forget this") and service.stored("re: taken back")
    line.fail("push", Fault(status=400, message="refused"), times=None)
    released.start()
    # The copy that an upgrade leaves is a backup, which stays for some days.
    for copy in service.home.root.glob("*.schema-1"):
        copy.unlink()
    # Neither answer can be sent. Only the one whose message was unsent is dropped.
    wait_for(lambda: not service.stored("re: taken back"))
    wait_for(lambda: released.inspect("being_sent")["event"]["status"] in ("uncertain", "undelivered"))
    assert released.inspect("being_sent")["event"]["has_answer"]
    wait_for(lambda: not service.stored("forget this"))
    assert service.stored("keep this")


def test_turns_that_the_crash_cut_off_wait_for_a_person(released, service):
    released.unpack_home().start()
    released.wait("card", "uncertain", "worker_lost")
    wait_for(lambda: "lapsed" in " ".join(released.texts("card")))
    late_consent = service.say(CHATS["card"], f"approve {FACTS['card']}")
    service.wait(late_consent, "completed", "decision_no_longer_pending")

    released.wait("merging", "uncertain", "worker_lost")
    assert not [text for text in service.turns() if "hold:" in text or "approve" in text]
    service.open_gate("merging")
    released.resolve("merging", "rerun")
    released.wait("merging", "completed")
    assert re.search(r"(?s)first part.*hold:merging", released.texts("merging")[-1])


def test_command_line_approvals_hold(released, service):
    released.unpack_home().start()
    resend = ("resend", ID["undelivered"], "--note", "again")
    assert [one["id"] for one in released.admin.rpc("approvals.list")["approvals"]] == [FACTS["approval"]]
    assert operating.request(service, *resend) == FACTS["approval"]
    released.admin.approve(FACTS["approval"])
    assert service.cli(*OPS, *resend).returncode == 0
    released.wait("undelivered", "completed")
    assert released.texts("undelivered") == ["re: refused once"]

    # This request was approved before the upgrade, and its event holds up another.
    assert released.inspect("behind_uncertain")["event"]["status"] == "ready"
    assert service.cli(*OPS, "resolve", ID["uncertain"], "--note", "seen").returncode == 0
    released.wait("behind_uncertain", "completed")
    assert released.texts("uncertain") == ["re: next in line"]


@pytest.mark.parametrize("source", ["unpack_home", "restore_archive"])
def test_users_pairings_halts_calls_history_and_spending_hold(released, service, line, source):
    getattr(released, source)().start()
    assert service.json("status")["quota"] == FACTS["quota"]
    roles = {one["email"]: one["role"] for one in service.json("user", "list")["users"]}
    assert roles == {dashboard.EMAIL: "admin", "manager@example.com": "manager"}
    released.admin.token = FACTS["access_token"]
    assert released.admin.rpc("channel_ingress.list")["events"]

    if source == "restore_archive":
        # A restore holds these events, and each of them blocks a chat that is used below.
        for name, action in (("paired", "rerun"), ("budget", "rerun"), ("halted", "close")):
            released.resolve(name, action)
    assert service.json("pair", "list")["paired"] == FACTS["paired"]
    assert service.ask(CHATS["paired"], "still paired") == "re: still paired"
    service.wait(service.say(CHATS["unpaired"], "let me in"), "completed", "pairing_required")
    service.wait(service.say(CHATS["unpaired"], f"/pair {FACTS['pairing_code']}"), "completed")
    service.ask(CHATS["unpaired"], "now paired")
    assert "re: now paired" in released.texts("unpaired")

    group, member = CHATS["halted_group"], CHATS["halted"]
    service.wait(service.say(member, "hello?", group=group), "failed_before_dispatch", "conversation_halted")
    service.wait(service.say(CHATS["admin"], "!RESUME", group=group), "completed")
    service.wait(service.say(member, "resumed", group=group), "completed")
    assert "re: resumed" in line.texts(group)

    service.ask(CHATS["armed"], "for sales")
    assert "for sales" in service.turns("sales")

    released.wait("budget", "completed")
    assert released.backend.prompts[0][-3:] == ["my name is Lin", "noted", "what is my name?"]
    # Three turns before the upgrade and one since have cost 2 cents each.
    service.employee("model", budget={"monthly_limit_cents": 7})
    service.wait(service.say(CHATS["budget"], "more"), "failed_before_dispatch", "budget_exceeded")


def test_a_restored_archive_holds_its_events_until_a_person_lets_them_go(released, service, line):
    released.restore_archive().start()
    held = "restored_from_backup"
    expected = (
        recorded("completed", "closed", "merged", "uncertain", "quarantined", "undelivered")
        | dict.fromkeys(recorded("ready", "claimed", "failed_before_dispatch"), ("quarantined", held))
        | dict.fromkeys(recorded("dispatching"), ("uncertain", held))
        | {"pickup": ("undelivered", held)}
    )
    assert released.listed() == expected
    assert released.admin.rpc("approvals.list")["approvals"] == []
    assert service.turns() == released.backend.forwarded == []

    for name in ("being_sent", "pickup"):
        released.resolve(name, "resend")
        released.wait(name, "completed")
    assert released.texts("pickup") == ["re: slow answer"]
    assert "re: on its way" in released.texts("pairing_group")
    for name, (employee, text, chat) in WAITING.items():
        released.resolve(name, "rerun")
        released.wait(name, "completed")
        assert (service.turns(employee).count(text), released.texts(chat)[-1]) == (1, f"re: {text}")
