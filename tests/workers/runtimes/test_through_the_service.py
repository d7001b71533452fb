"""Model runtimes behind the real process tree."""

import re
import threading

import pytest

from tests.service import wait_for
from tests.workers.runtimes.messages_api import bash, install_claude_code, scripted, tool_results
from tests.workers.runtimes.turns import completion, serving, unlabelled


def last_said(request):
    return unlabelled(request.json["messages"][-1]["content"])


def test_500_users_are_answered_by_a_model_that_takes_20_at_a_time(service, line):
    places, full = threading.Semaphore(20), threading.Event()

    def respond(request):
        if not places.acquire(blocking=False):
            full.set()
            return 429, {"Retry-After": "1"}, b""
        # The first 20 stay until one has been turned away, so that the limit is certain to be met.
        full.wait(30)
        threading.Event().wait(0.02)
        places.release()
        return completion(f"re: {last_said(request)}")

    with serving(respond) as model:
        service.switch(line_worker_slots=32)
        service.employee(runtime={"provider": "openai_compat", "url": model.url})
        service.start()
        users = [line.user() for _ in range(500)]
        service.post(*(line.text(user, f"number {number}") for number, user in enumerate(users)))
        wait_for(
            lambda: not service.sql("SELECT 1 FROM ingress_events WHERE status != 'completed' LIMIT 1"), 100
        )
    assert full.is_set() and len(model.requests) > 500
    assert [line.texts(user) for user in users] == [[f"re: number {number}"] for number in range(500)]


def test_new_and_unsend_erase_the_history_even_under_a_running_turn(service, line, user):
    asked, go = threading.Event(), threading.Event()

    def respond(request):
        if last_said(request) == "second-secret":
            asked.set()
            go.wait(30)
        return completion(f"{len(request.json['messages']) - 1} seen")

    with serving(respond) as model:
        service.employee(runtime={"provider": "openai_compat", "url": model.url})
        service.start()
        assert service.ask(user, "first-secret") == "1 seen"
        regretted = service.say(user, "second-secret")
        assert asked.wait(30)
        service.wait(service.post(line.unsend(regretted)), "completed")
        go.set()
        wait_for(lambda: service.row(regretted)["status"] != "dispatching")
        wait_for(lambda: not service.stored("second-secret"))
        assert service.ask(user, "third") == "3 seen"
        service.ask(user, "/new")
        assert service.ask(user, "fourth") == "1 seen"
        wait_for(lambda: not service.stored("first-secret"))


@pytest.mark.runtimes
@pytest.mark.timeout(600)
def test_claude_code_works_behind_its_gates(service, line, user, tmp_path_factory):
    folder = service.home.agents / "assistant"
    program = install_claude_code(tmp_path_factory.getbasetemp())
    steps = [
        bash("echo yes > allowed"),
        ("Edit", {"file_path": str(folder / "allowed"), "old_string": "yes", "new_string": "no"}),
        ("Write", {"file_path": str(folder / "approved"), "content": "with consent"}),
        bash("duduclaw ops channel-ingress list"),
        "**All** done.",
    ]
    with scripted(*steps) as api:
        service.environment["MODEL_KEY"] = "scripted-key"
        service.employee(
            runtime={
                "provider": "claude",
                "command": [str(program)],
                "url": api.url,
                "api_key": "secret://env/MODEL_KEY",
            },
            capabilities={
                "allowed_tools": ["Bash", "Edit"],
                "denied_tools": ["Edit"],
                "approval_required_tools": ["Write"],
            },
        )
        service.start()
        event = service.say(user, "Please do the work.")
        card = wait_for(lambda: re.search(r"decide:apv:ok:([0-9a-f-]{36})", repr(line.calls)), 60)
        assert not (folder / "approved").exists()
        service.say(user, f"確認 {card[1]}")
        service.wait(event, "completed", timeout=60)
    _, refused, _, blocked = tool_results(api)
    assert (folder / "allowed").read_text() == "yes\n" and "No such tool" in refused
    assert (folder / "approved").read_text() == "with consent"
    assert "BlockedOperatorCommand" in blocked
    assert "All done." in line.texts(user)
    assert {request.headers["x-api-key"] for request in api.requests} == {"scripted-key"}
