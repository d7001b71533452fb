"""A real chat model and a real Whisper model, which `make test-runtimes` installs with their servers."""

import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests

from ingress.conversations.history import History
from ingress.platform.process_group import ProcessGroupGuard
from tests.history import texts
from tests.programs import need
from tests.service import ROOT, wait_for

pytestmark = [pytest.mark.runtimes, pytest.mark.timeout(900)]

MODELS = Path(ROOT, os.environ.get("MODELS", ".venv/models"))
CHAT, WHISPER = MODELS / "HuggingFaceTB/SmolLM2-135M-Instruct", MODELS / "openai/whisper-tiny"


@contextmanager
def serving(command, home):
    """The port is added to the end of the command."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    environment = {
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": "1",
    }
    command = [*command, str(port)]

    def ready():
        assert server.poll() is None
        with suppress(requests.ConnectionError):
            return http.get(f"{url}/health", timeout=60).ok

    with (
        requests.Session() as http,
        subprocess.Popen(command, env=environment, start_new_session=True) as server,
    ):
        http.trust_env = False
        # The server runs its model in another process.
        guard = ProcessGroupGuard()
        guard.attach(server.pid)
        try:
            wait_for(ready, 300)
            yield url
        finally:
            guard.close()


@pytest.fixture(scope="module")
def chat_url(tmp_path_factory):
    options = [
        "--host",
        "127.0.0.1",
        "--device",
        "cpu",
        "--dtype",
        "float32",
        "--default-seed",
        "1",
        "--port",
    ]
    with serving(
        [MODELS / "bin/transformers", "serve", CHAT, *options], tmp_path_factory.mktemp("chat")
    ) as url:
        yield url


@pytest.fixture
def shop(service, chat_url):
    service.employee(runtime={"provider": "openai_compat", "url": chat_url}, model={"preferred": str(CHAT)})
    service.write("agents/assistant/SOUL.md", "You are a shop's assistant. Answer in one short sentence.")
    return service.start()


def answer(service, event):
    assert service.wait(service.post(event), "completed", timeout=300)["detail"] is None
    return service.line.texts(event["source"]["userId"])[-1]


def test_a_real_model_answers_and_remembers(shop, line, user):
    assert answer(shop, line.text(user, "Hello! My cat is called Biscuit."))
    assert "Biscuit" in answer(shop, line.text(user, "What is my cat called?"))
    assert "Biscuit" not in answer(shop, line.text(line.user(), "What is my cat called?"))


def test_whisper_transcribes_a_spoken_note_for_the_model(shop, line, user, tmp_path):
    spoken, note = tmp_path / "note.wav", tmp_path / "note.m4a"
    words = "Hello. I would like to order a chocolate cake for my birthday."
    for command in (
        [need("espeak-ng"), "-v", "en-us", "-s", "140", "-w", spoken, words],
        [need("ffmpeg"), "-nostdin", "-loglevel", "error", "-i", spoken, "-c:a", "aac", note],
    ):
        subprocess.run(command, env={"HOME": str(tmp_path)}, check=True)
    with serving(
        [MODELS / "bin/python", Path(__file__).with_name("whisper_server.py"), WHISPER], tmp_path
    ) as url:
        shop.employee(transcription={"url": url})
        answered = answer(shop, event := line.media(user, "audio", note.read_bytes()))
    with History(shop.home) as history:
        heard, remembered = texts(history, shop.row(event)["chat"])
    print(f"heard: {heard}\nanswered: {answered}")
    assert "chocolate cake" in heard.lower() and remembered == answered
