"""What the pages, `status`, `show` and alerts say is true of the state that it describes."""

import re

import pytest

from gateway.admin.dashboard import plots, words
from ingress.config.settings import Settings
from ingress.conversations.history import History
from ingress.conversations.message import Message
from ingress.inbox import holds
from ingress.inbox.storage.connection import Inbox
from ingress.operations import alerts, reports
from tests.dashboard import EMAIL, PASSWORD, Visitor
from tests.operating import OPS, force, park
from tests.service import wait_for


@pytest.mark.parametrize(
    ("seconds", "said"),
    [(7080, "1 h 58 min"), (7200, "2 h"), (90, "90 s"), (0.25, "0.2 s"), (-1, "0 s"), (255600, "2 d 23 h")],
)
def test_a_duration_keeps_its_second_unit(seconds, said):
    assert words.duration("en", seconds) == said


def test_the_overview_and_status_name_whatever_keeps_a_chat_waiting(service, line):
    boss = Visitor(service.start())
    assert "every chat is moving" in boss.get("/").text
    service.switch(line_paused=True)
    assert "every chat is moving" not in boss.get("/").text
    service.switch(line_paused=False)
    service.employee(handover={"keywords": ["staff"]})
    service.wait(service.say(line.user(), "staff"), "completed", "with_staff")
    page = boss.get("/").text
    assert "every chat is moving" not in page and "1 chat(s) wait for staff" in page
    service.employee(agent={"status": "paused"})
    service.wait(service.say(line.user(), "hello"), "ready", "employee_paused")
    page = boss.get("/").text
    assert "every chat is moving" not in page and "1 chat(s) have waited for assistant" in page
    assert 'duduclaw_held_chats{kind="employee",name="assistant"} 1' in boss.get("/metrics").text

    with Inbox(service.home) as inbox:
        parked = park(inbox, line, "uncertain", "worker_lost", count=24)
        with inbox.transaction():
            force(inbox, parked[0], "uncertain", "worker_lost", queued=0)
            holds.place(inbox, "token", "default", "token_of_another_channel")
    page, status = boss.get("/").text, service.cli("status").stdout
    assert "3 more chat(s) are blocked" in page and "And 3 more" in status
    assert (
        "1 event(s) are uncertain or quarantined, and no chat" in page and "no chat is blocked: 1" in status
    )
    assert "1 chat(s) wait for assistant" in status


def test_an_account_is_named_even_after_its_token_is_replaced(service, line):
    with Inbox(service.home) as inbox:
        event = park(inbox, line, "uncertain", "worker_lost")
    clinic = {"name": "clinic", "channel_token": "another", "channel_secret": line.secret}
    service.configure(
        channels={"line_channel_token": None, "line_channel_secret": None, "line": {"accounts": [clinic]}}
    )
    for command in (("status",), (*OPS, "list"), (*OPS, "show", event.id)):
        assert "clinic" in service.cli(*command).stdout, command
    (listed,) = service.json(*OPS, "list")["events"]
    assert listed["account_name"] == "clinic" and re.fullmatch("#[0-9a-f]{12}", listed["account"])
    with Inbox(service.home) as inbox:
        with inbox.transaction():
            alerts.summarise(inbox, Settings(service.home))
        assert "Accounts: clinic." in reports.activity(inbox, "en")["events"][0]["summary"]


def test_an_alert_says_what_has_become_of_its_events_and_leads_to_all(service, line):
    with Inbox(service.home) as inbox:
        parked = park(inbox, line, "uncertain", "worker_lost", count=32)
        with inbox.transaction():
            force(inbox, parked[0], "closed", "operator_closed")
            force(inbox, parked[1], "closed", "operator_closed")
            alerts.summarise(inbox, Settings(service.home))
        (entry,) = reports.activity(inbox, "en")["events"]
        said = entry["summary"]
        assert "2 of them no longer need you" in said and "waiting for you" not in said and "27 more" in said
        with inbox.transaction():
            force(inbox, parked[2], "uncertain", "worker_lost", queued=0)
        assert "1 of them still need a decision" in reports.activity(inbox, "en")["events"][0]["summary"]
    boss = Visitor(service.start())
    assert f'href="/activity/{entry["id"]}?' in boss.get("/activity").text
    assert set(re.findall(r"/events/(\w+)", boss.get(f"/activity/{entry['id']}").text)) == {
        event.id for event in parked
    }


def test_an_events_story_claims_no_answer_delivery_or_erasure_that_did_not_happen(service, line, user):
    service.scripted()
    service.switch(line_paused=True)
    boss = Visitor(service.start())
    leader, merged = service.say(user, "fail"), service.say(user, "two")
    service.wait_for_snapshot(merged)
    service.scripted(command=["false"])
    service.switch(line_paused=False)
    service.wait(leader, "undelivered")

    def told(event):
        ingress_id = service.id_of(event)
        return boss.get(f"/events/{ingress_id}").text, service.cli(*OPS, "show", ingress_id).stdout

    for text in told(merged):
        assert "no answer arrived" in text and "Kept in the inbox" in text and "Answered" not in text
    page, shown = told(leader)
    assert "got an apology" in page and "Delivered by" not in page
    assert "apology_via" in shown and "delivered_via" not in shown

    service.scripted()
    row = service.wait(answered := service.say(line.user(), "hello"), "completed")
    assert "Erased" in boss.get(f"/events/{row['id']}").text
    with History(service.home) as history:
        history.record(row["chat"], "assistant", [Message("customer", "hello", event=row["id"])])
    assert all("Kept in the conversation" in text and "Erased" not in text for text in told(answered))

    line.quota = 0
    row = service.wait(service.post(line.redelivered(line.text(line.user(), "late"))), "undelivered")
    page = boss.get(f"/events/{row['id']}").text
    assert "id of the failed request" in page and "· Receipt" not in page


def test_cards_count_as_pushes_and_a_replaced_file_is_not_served_for_the_first(service, line, user):
    service.scripted()
    boss = Visitor(service.start())
    asking = service.say(user, "sh:duduclaw turn approve sure; echo done")
    request = wait_for(lambda: service.sql("SELECT id FROM ingress_decisions"))[0]["id"]
    wait_for(lambda: line.texts(user))
    service.say(user, f"approve {request}")
    service.wait(asking, "completed")
    with Inbox(service.home) as inbox:
        assert plots.read(inbox, "1h").total.push == 1

    for price in ("100", "200"):
        service.ask(line.user(), f"sh:printf {price} > quote.txt; echo 📎DELIVER:quote.txt")
    second, first = re.findall(r'href="(/files/\d+)"', boss.get("/files").text)
    assert boss.get(second).text == "200"
    assert (refused := boss.get(first)).status_code == 404 and "another file under that name" in refused.text


def test_a_preview_counts_expired_events_and_a_repeated_form_gets_its_first_answer(service, line):
    with Inbox(service.home) as inbox:
        parked = park(inbox, line, "undelivered", "turn_failed", count=4)
        inbox.db.execute("DELETE FROM ingress_payload WHERE seq < ?", (parked[3].seq,))
    boss = Visitor(service.start())
    preview = boss.post("/inbox/preview", action="rerun", scope="all", status="undelivered")
    assert "3 left out: the message is no longer kept" in preview.text
    assert Visitor(service).get(preview.url.removeprefix(boss.url)).status_code == 404

    added = {
        "action": "add",
        "email": "new@example.com",
        "password": PASSWORD,
        "role": "manager",
        "once": "a",
    }
    assert ["Saved." in boss.post("/users", **added).text for _ in range(2)] == [True, True]
    changed = {"current": PASSWORD, "password": "a new one", "password_again": "a new one", "once": "b"}
    assert ["Sign in again" in boss.post("/account", **changed).text for _ in range(2)] == [True, True]
    assert boss.post("/login", email=EMAIL, password="a new one").url == f"{boss.url}/"
