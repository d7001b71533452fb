"""Model runtimes behind the real process tree."""

import os
import re
import shutil
import socket
import subprocess
import threading
from contextlib import suppress

import pytest
import requests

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


@pytest.fixture
def llama(tmp_path):
    program, model = (
        shutil.which(os.environ.get("LLAMA_SERVER", "llama-server")),
        os.environ.get("LLAMA_MODEL"),
    )
    if not (program and model):
        pytest.fail(
            "needs llama-server (on PATH, or LLAMA_SERVER) and LLAMA_MODEL, a .gguf file", pytrace=False
        )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    options = f"--host 127.0.0.1 --port {port} --ctx-size 1024 --n-predict 40 --temp 0 --threads 1".split()
    http = requests.Session()
    http.trust_env = False

    def ready():
        assert server.poll() is None
        with suppress(requests.ConnectionError):
            return http.get(f"{url}/health", timeout=10).ok

    with http, subprocess.Popen([program, "--model", model, *options], env={"HOME": str(tmp_path)}) as server:
        try:
            wait_for(ready, 120)
            yield url
        finally:
            server.kill()


@pytest.mark.runtimes
@pytest.mark.timeout(600)
def test_a_real_model_answers_and_remembers(service, line, user, llama):
    service.employee(runtime={"provider": "openai_compat", "url": llama})
    service.write("agents/assistant/SOUL.md", "You are a shop's assistant. Answer in one short sentence.")
    service.start()
    assert service.ask(user, "Hello! My cat is called Biscuit.")
    assert "Biscuit" in service.ask(user, "What is my cat called?")
    assert "Biscuit" not in service.ask(line.user(), "What is my cat called?")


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
