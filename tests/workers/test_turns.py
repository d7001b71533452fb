"""A turn that fails, cannot start, reports progress or hands over a file."""

import json
import threading

import pytest

from simulator.line import Fault
from tests.service import wait_for


@pytest.mark.parametrize(("text", "detail"), [("fail", "exit status 3"), ("hold:never", "timed out")])
def test_a_failed_turn_tells_the_user_and_blocks_nothing(service, line, user, text, detail):
    service.scripted(timeout_seconds=1 if detail == "timed out" else 60)
    event = service.start().say(user, text)
    service.wait(event, "undelivered", "turn_failed")
    assert line.texts(user) == ["Sorry, something went wrong. Please send that again."]
    assert (service.attempts(event)[0]["detail"], service.sql("SELECT * FROM ingress_answers")) == (
        detail,
        [],
    )
    service.scripted(timeout_seconds=60)
    assert service.ask(user, "next") == "re: next"


def test_safe_to_repeat_tries_a_failing_turn_three_times_and_tells_the_user_once(service, line, user):
    service.scripted(safe_to_repeat=True)
    service.start().wait(service.say(user, "fail"), "undelivered", "turn_failed")
    assert (service.turns(), [sent.via for sent in line.sent]) == (["fail"] * 3, ["reply"])


def test_an_hour_without_a_runtime_loses_nothing(service, line, user):
    service.scripted(command=["/no/such/program"])
    event = service.start().say(user, "hi")
    service.wait(event, "ready", "runtime_unavailable")
    service.advance(3600)
    wait_for(lambda: service.logged("channel_ingress_runtime_down reason=misconfigured"))
    service.scripted()
    service.advance(60)
    service.wait(event, "completed")
    assert [attempt["status"] for attempt in service.attempts(event)] == ["ready", "completed"]
    assert (service.turns(), line.sent[0].via) == (["hi"], "push")


@pytest.mark.parametrize("step", [600, 86400])
def test_a_clock_stepped_back_strands_nothing(service, user, step):
    service.scripted(command=["/no/such/program"])
    event = service.start().say(user, "hi")
    service.wait(event, "ready", "runtime_unavailable")
    service.advance(-step)
    service.scripted()
    service.wait(event, "completed")


def test_an_empty_answer_completes_and_sends_nothing(service, line, user):
    service.scripted()
    service.start().wait(service.say(user, "silent"), "completed")
    assert line.sent == []


def test_progress_goes_to_the_sender_once_a_minute(service, line, user):
    service.scripted()
    group = line.group(user)
    event = service.start().say(
        user, "sh:duduclaw turn progress one; duduclaw turn progress two; echo done", group=group
    )
    service.wait(event, "completed")
    assert (line.texts(user), line.texts(group)) == (["one"], ["done"])
    assert json.loads(service.attempts(event)[0]["progress"]) == {
        "sent": 1,
        "failed": 0,
        "unknown": 0,
        "withheld": 0,
    }


def test_progress_that_fails_leaves_the_event_completed(service, line, user):
    service.scripted()
    line.quota = 0
    event = service.start().say(user, "sh:duduclaw turn progress one; echo done")
    service.wait(event, "completed")
    assert (line.texts(user), json.loads(service.attempts(event)[0]["progress"])["failed"]) == (["done"], 1)


def test_progress_that_hangs_delays_no_answer_and_counts_as_unknown(service, line, user):
    service.scripted()
    line.fail("push", Fault(hold=threading.Event()))
    event = service.start().say(user, "sh:duduclaw turn progress one; echo done")
    line.wait(lambda: line.texts(user) == ["done"])
    assert service.row(event)["status"] == "dispatching"
    service.wait(event, "completed")
    assert json.loads(service.attempts(event)[0]["progress"])["unknown"] == 1


def test_progress_is_revalidated(service, line, user):
    service.scripted()
    script = "sh:until [ -e gate-go ]; do sleep 0.02; done; duduclaw turn progress one; echo done"
    event = service.start().say(user, script)
    wait_for(service.turns)
    service.access({"blocked_users": [user]})
    service.open_gate("go")
    service.wait(event, "undelivered", "authorization_changed_before_delivery")
    assert (line.sent, json.loads(service.attempts(event)[0]["progress"])["withheld"]) == ([], 1)


def test_the_loading_animation_is_one_to_one_and_delays_nothing(service, line, user):
    service.scripted()
    service.allow_timed_calls()
    line.fail("loading", Fault(hold=threading.Event()))
    in_group = service.start().say(user, "hold:a", group=line.group(user))
    service.wait(in_group, "dispatching")
    alone = service.say(user, "hold:a")
    line.wait(lambda: any(call.endpoint == "loading" for call in line.calls))
    service.open_gate("a")
    service.wait(alone, "completed")
    assert [call.body["chatId"] for call in line.calls if call.endpoint == "loading"] == [user]


def test_a_file_notice_rides_on_the_answer(service, line, user):
    service.write("agents/assistant/out/report.pdf", "12345")
    said = service.start().ask(user, "before\n📎DELIVER:out/report.pdf\nafter")
    assert said == "before\nafter\n\n" + (
        "The file report.pdf is ready. It cannot be sent in this chat, so please ask our staff for it."
    )
    assert [sent.via for sent in line.sent] == ["reply"]
    assert service.sql("SELECT agent, path, bytes FROM ingress_files") == [
        {"agent": "assistant", "path": "out/report.pdf", "bytes": 5}
    ]


def test_only_regular_files_inside_the_folder_are_delivered(service, user):
    folder = service.home.agents / "assistant"
    (folder / "link").symlink_to(service.home.config)
    (folder / "hard").hardlink_to(service.home.config)
    service.start()
    for named in (
        "../../config.toml",
        service.home.config,
        "link",
        "hard",
        ".",
        "missing",
        "agent.toml",
        "a\0b",
    ):
        assert service.ask(user, f"📎DELIVER:{named}") == "A file could not be provided."
    assert service.sql("SELECT * FROM ingress_files") == []
