"""After `forget`, no file of the home has the person's id or words."""

import json
import os
import subprocess

import pytest

from ingress.conversations.history import History
from ingress.conversations.message import Message
from ingress.platform.digests import chat_id, digest, mask
from tests import dashboard
from tests.receiver import Receiver
from tests.service import wait_for

# The index keeps words in lower case, and an answer repeats them.
WORD, NAME = "zebracake", "Quillfeather"


def files_with(service, *texts):
    """Read by another process, since closing a database's file here would drop this process's locks."""
    # The thread of an interrupted turn removes its files a moment after the event has ended.
    wait_for(lambda: not list(service.home.run.glob("turns/*")))
    command = ["grep", "-rlF", "-D", "skip", *(f"-e{text}" for text in texts), "."]
    found = subprocess.run(
        command, cwd=service.home.root, env={"PATH": os.defpath}, capture_output=True, text=True
    )
    return {path.removeprefix("./") for path in found.stdout.split()}


def test_nothing_of_the_person_is_left_after_every_feature_was_used(service, line):
    person, other = line.user(NAME), line.user()
    group, folder = line.group(person, other), service.home.agents / "assistant"
    with Receiver(lambda events: 500) as dead_copy:
        service.scripted()
        service.employee(handover={"keywords": ["staff"]})
        service.switch(keep_payload_days=3)
        service.configure(
            transcripts={"enabled": True},
            channels={"line": {"copies": [{"name": "crm", "url": dead_copy.url}]}},
        )
        service.access({"admin_users": [person]})
        service.write("agents/assistant/menu.txt", "the menu")
        admin = dashboard.admin(service.start())

        service.wait(first := service.say(person, f"one {WORD}"), "completed")
        service.ask(person, f"sh:echo {WORD} > order.txt; echo 📎DELIVER:order.txt; echo 📎DELIVER:menu.txt")
        for where in (None, group):
            service.wait(service.post(line.media(person, "file", WORD.encode(), where)), "completed")
        service.wait(service.post(line.media(other, "file", b"theirs", group)), "completed")
        service.ask(person, f"in the group {WORD}", group=group)
        service.ask(
            other, "othersword", group=group, mention={"mentionees": [{"type": "user", "userId": person}]}
        )
        service.wait(service.say(person, "staff"), "completed", "with_staff")
        service.wait(service.say(person, f"for staff {WORD}"), "completed", "with_staff")
        admin.rpc("conversations.send", conversation=mask(person), text=f"from staff {WORD}")
        wait_for(lambda: f"from staff {WORD}" in line.texts(person))
        wait_for(lambda: service.sql("SELECT 1 FROM ingress_chats WHERE name = ?", NAME))
        service.wait(running := service.say(person, f"{WORD} hold:never", group=group), "dispatching")
        waiting, behind = (
            service.say(person, f"/{WORD}", group=group),
            service.say(other, "next", group=group),
        )
        backup = admin.rpc("device.backup_create")["name"]
        wait_for(lambda: len(service.turns()) and service.turns()[-1].endswith("hold:never"))

        result = admin.rpc("conversations.forget", user=mask(person), note=f"{person} asked")

        service.wait(behind, "completed")
        assert [service.row(event)["reason"] for event in (running, waiting)] == ["forgotten"] * 2
        wait_for(lambda: service.logged("lease_lost"))
        named = {one["kind"]: one["paths"] for one in result["not_reached"] if one["paths"]}
        assert result["finished"] and named == {
            "copies_of_data": [f"backups/{backup}"],
            "settings": ["access.toml"],
            "files": ["agents/assistant/menu.txt"],
        }
        assert "backups kept elsewhere" in result["not_reached"][-1]["message"]
        # `turns` is the employee's own note of what it was asked.
        assert files_with(service, person, WORD, NAME) == {"access.toml", "agents/assistant/turns"}
        digests = mask(person), chat_id(line.destination, person)
        assert files_with(service, *digests) == {"security_audit.jsonl", "agents/assistant/turns"}
        assert (
            files_with(service, "othersword")
            and files_with(service, "theirs")
            and (folder / "menu.txt").exists()
        )

        service.post(line.redelivered(first))
        assert service.logged("event_duplicate") and not files_with(service, WORD) - {
            "agents/assistant/turns"
        }
        assert service.ask(person, "back again") == "re: back again"
        assert (
            admin.rpc("channel_ingress.inspect", ingress_id=service.id_of(first))["event"]["sender"] is None
        )


def test_the_command_needs_approval_and_the_form_an_admin(service, line, user):
    visitor, other = dashboard.Visitor(service.start()), line.user()
    service.ask(user, "hello"), service.ask(other, "hello")
    command = ("forget", user, "--note", "asked", "--json")
    asked = service.cli(*command)
    assert asked.returncode == 3 and service.stored(user)
    for page in ("/approvals", f"/approvals/{json.loads(asked.stdout)['approval_id']}"):
        assert f"forget {mask(user)}" in visitor.get(page).text
    dashboard.admin(service).approve(json.loads(asked.stdout)["approval_id"])
    assert service.cli("forget", other, "--note", "asked").returncode == 3
    assert json.loads(service.cli(*command).stdout)["events"] == 1
    assert not service.stored(user)

    [(chat,)] = map(dict.values, service.sql("SELECT chat FROM ingress_events WHERE sender = ?", other))
    button = f'href="/forget?user=%23{mask(other)[1:]}"'
    wait_for(lambda: button in visitor.get(f"/conversations/{chat}").text)
    form = {"user": other, "note": "asked", "confirm": "yes"}
    dashboard.Visitor(service, "manager").post("/forget", **form)
    assert "LINE id of a person" in visitor.post("/forget", **form | {"user": line.group()}).text
    assert service.stored(other)
    assert "1 event(s)" in visitor.post("/forget", **form).text
    assert not service.stored(other)


@pytest.mark.parametrize("line_id", [digest("1"), None], ids=["message", "postback"])
def test_a_turn_that_ends_later_cannot_record_the_person(service, line_id):
    said = Message("customer", WORD, "text", 0, "running-event", "#person", line_id=line_id)
    with History(service.home) as history:
        history.erase_person("#person", ["chat"], [], ["running-event"])
        history.record("chat", "assistant", [said, said._replace(speaker="employee", line_id=None)])
        assert history.recent("chat", "assistant", 10, 1000) == []


def test_in_a_group_the_answers_that_may_repeat_the_person_go_and_the_rest_stays(service):
    with History(service.home) as history:
        for sender, quotes in (("#person", None), ("#quoting", "id of #person"), ("#other", None)):
            said = Message(
                "customer",
                f"by {sender}",
                "text",
                0,
                sender,
                sender,
                line_id=f"id of {sender}",
                quotes=quotes,
            )
            history.record(
                "group", "assistant", [said, Message("employee", f"to {sender}", "text", 0, sender, sender)]
            )
        assert history.erase_person("#person", [], ["group"], []) == 3
        left = [one.text for turn in history.recent("group", "assistant", 10, 1000) for one in turn]
    assert left == ["by #quoting", "by #other", "to #other"]
