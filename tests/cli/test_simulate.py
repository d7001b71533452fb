import os
import pty
import signal
import subprocess

import psutil
import pytest

from simulator.line.records import answer
from simulator.line.server import Server
from tests.service import is_alive, wait_for


@pytest.fixture
def scratch(service):
    """Where simulate makes its home, which must be gone afterwards."""
    (folder := service.folder / "t").mkdir()
    service.environment["TMPDIR"] = str(folder)
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture
def listener():
    """Stands for a model server or a bot, and keeps the Authorization header of each request."""
    heard = []

    def respond(_method, _path, headers, _body):
        heard.append(headers.get("Authorization"))
        return answer(200, {"choices": [{"message": {"content": "from the model"}}]})

    server = Server(respond)
    yield f"http://127.0.0.1:{server.server_address[1]}", heard
    server.stop()


def test_a_piped_chat_reaches_every_employee_and_leaves_a_running_service_alone(service, line, scratch):
    service.scripted()
    service.employee("parrot")
    service.switch(line_paused=True)
    service.access({"require_pairing": True})
    service.start()
    done = service.cli("simulate", input="\ufeff你好\r\n\n@parrot again\nsh:printf 'a\\033[2Jb'\n")
    assert (done.returncode, done.stdout) == (0, "re: 你好\nagain\na[2Jb\n"), done.stderr
    assert (line.calls, service.turns(), service.sql("SELECT * FROM ingress_events")) == ([], [], [])
    assert not service.logged("process_died")


def test_cards_are_decided_by_number_or_label_and_a_question_by_the_next_line(service, scratch):
    service.scripted()
    card = "sh:duduclaw turn approve 'Pay?' && echo paid || echo kept"
    typed = [card, "meanwhile", "1", card, "deny", "sh:echo size $(duduclaw turn ask 'Size?')", "large", "1"]
    done = service.cli("simulate", input="\n".join(typed))
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("[1] Approve  [2] Deny") == 2
    outcomes = ["paid", "re: meanwhile", "kept", "size large", "re: 1"]
    assert [said for said in done.stdout.splitlines() if said in outcomes] == outcomes


def test_a_failed_turn_and_an_undecided_card_are_explained(service, scratch):
    service.scripted()
    done = service.cli("simulate", input="fail\nnext\nsh:duduclaw turn approve 'Pay?'\n")
    assert done.returncode == 1
    assert "re: next" in done.stdout
    assert "turn_failed, exit status 3" in done.stderr and "a card was waiting" in done.stderr


def test_a_runtime_that_cannot_start_ends_the_chat_with_the_cause(service, scratch):
    service.employee(runtime={"provider": "command", "command": ["./missing"]})
    done = service.cli("simulate", input="hello\n")
    assert done.returncode == 1
    assert "no such program" in done.stderr


def test_presets_secrets_and_links_of_the_real_home_work_and_no_bot_is_called(service, scratch, listener):
    url, heard = listener
    service.write("keys/model", "sesame")
    runtime = {"provider": "openai_compat", "url": url, "api_key": "secret://file/keys/model"}
    service.edit("presets/desk/preset.toml", runtime=runtime)
    service.employee(agent={"preset": "desk"})
    service.employee("bot", runtime={"provider": "webhook", "url": url})
    service.write("notes.txt", "linked")
    service.employee("reader", runtime={"provider": "command", "command": ["cat", "link", "../../notes.txt"]})
    (service.home.agents / "reader/link").symlink_to("../../notes.txt")
    service.write("agents/broken/agent.toml", "[agent")
    before = sorted(service.home.root.rglob("*"))
    done = service.cli("simulate", input="hello\n@bot hello\n@reader go\n")
    model, bot, reader = done.stdout.splitlines()
    assert (model, reader, heard) == ("from the model", "linkedlinked", ["Bearer sesame"])
    assert "was not called" in bot and "broken is left out" in done.stderr
    assert sorted(service.home.root.rglob("*")) == before


def test_a_home_without_settings_or_without_its_default_employee_is_refused(service, scratch):
    service.configure(general={"default_agent": "nobody"})
    assert "agents/nobody/agent.toml" in service.cli("simulate").stderr
    service.home.config.unlink()
    assert "duduclaw init" in service.cli("simulate").stderr


@pytest.mark.parametrize("thread", [0, -1], ids=["main thread", "another thread"])
def test_at_a_terminal_it_prompts_and_leaves_nothing_when_it_is_told_to_stop(service, scratch, thread):
    """A signal that another thread receives is like one that comes just before the wait for a key."""
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(service.command("simulate"), env=service.environment, **streams) as chat:
        os.close(terminal)
        screen = b""
        for prompts, typed in enumerate(("你好\n", ""), 1):
            while screen.count(b"you> ") < prompts:
                screen += os.read(keyboard, 4096)
            os.write(keyboard, typed.encode())
        process = psutil.Process(chat.pid)
        family = process.children(recursive=True)
        os.kill(process.threads()[thread].id, signal.SIGTERM)
        try:
            assert chat.wait(45) == 128 + signal.SIGTERM
        finally:
            os.close(keyboard)
    assert screen.decode().count("你好") == 2
    wait_for(lambda: not any(map(is_alive, family)))
