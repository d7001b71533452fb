"""The service as a container runs it: PID 1, any user id, a read-only root, and no settings file."""

import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from ingress.config import environment
from ingress.config.schema import Unreadable
from tests.dashboard import EMAIL, PASSWORD, login
from tests.receiver import Receiver
from tests.service import wait_for

# It leaves a process behind, which PID 1 inherits.
ORPHANING = '["sh", "-c", "(sleep 1000 >/dev/null 2>&1 &); cat"]'


@pytest.fixture
def contained(service, line):
    """Every command runs as PID 1 of a namespace of its own, and can write only to the volume."""
    if not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    shutil.rmtree(service.home.root)
    service.home.root.mkdir(mode=0o700)
    service.environment |= {
        "HOME": "/",
        "DUDUCLAW_LANGUAGE": "en",
        "DUDUCLAW_CHANNEL_SECRET": line.secret,
        "DUDUCLAW_CHANNEL_TOKEN": line.token,
        "DUDUCLAW_CONFIG__CHANNELS__LINE_API_URL": line.url,
        "DUDUCLAW_CONFIG__GATEWAY__PORT": "0",
        "DUDUCLAW_CONFIG__GATEWAY__ADMIN_PORT": "0",
        "DUDUCLAW_CONFIG__CHANNEL_INGRESS__LINE_WORKERS": "1",
    }
    volume = str(service.home.root)
    service.command = lambda *arguments: [
        *("bwrap", "--unshare-user", "--uid", "43210", "--gid", "43210", "--unshare-pid", "--as-pid-1"),
        *("--die-with-parent", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--chdir", "/"),
        *("--bind", volume, volume, sys.executable, "-m", "cli", *arguments),
    ]
    return service


def pid_1(service):
    [process] = psutil.Process(service.process.pid).children()
    return process


def test_it_forwards_with_nothing_but_variables_and_writes_no_secret(contained, line, user):
    with Receiver() as bot:
        contained.environment |= {
            "DUDUCLAW_FORWARD_TO": bot.url,
            "DUDUCLAW_AGENT__RUNTIME__HEADERS__X_API_KEY": "key-of-the-bot",
            "DUDUCLAW_ADMIN_EMAIL": EMAIL,
            "DUDUCLAW_ADMIN_PASSWORD": PASSWORD,
        }
        contained.start().wait(contained.say(user, "hello"), "completed")
        assert bot.texts() == ["hello"]
    assert login(contained).status_code == 200
    assert contained.cli("pause").returncode == 0
    report = contained.json("status")
    assert report["running"] and report["settings"]["line_paused"]
    assert report["settings"]["line_worker_slots"] == 128
    pid_1(contained).send_signal(signal.SIGINT)
    assert contained.process.wait(60) == 0
    secrets = [f"-e{one}" for one in (line.secret, line.token, PASSWORD, "key-of-the-bot")]
    assert (
        subprocess.run(["grep", "-rlF", *secrets, contained.folder], env={"PATH": os.defpath}).returncode == 1
    )


def test_it_reaps_orphans_and_stops_on_sigterm(contained, user):
    contained.environment |= {
        "DUDUCLAW_AGENT__RUNTIME__PROVIDER": "command",
        "DUDUCLAW_AGENT__RUNTIME__COMMAND": ORPHANING,
    }
    first = pid_1(contained.start())
    own = set(first.children())
    assert contained.ask(user, "hello") == "hello"
    wait_for(lambda: set(first.children()) == own, 10)
    first.terminate()
    assert contained.process.wait(60) == 0


def test_entries_of_a_list_are_added_to_those_of_the_file():
    accounts = f"{environment.CONFIG}CHANNELS__LINE__ACCOUNTS"
    variables = {f"{accounts}__{number}__CHANNEL_ID": str(number) for number in range(12)}
    written = {"channels": {"line": {"accounts": [{"name": "first"}]}}}
    entries = environment.overlay(written, variables, environment.CONFIG)["channels"]["line"]["accounts"]
    assert entries[0] == {"name": "first", "channel_id": "0"} and entries[11] == {"channel_id": "11"}


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("GATEWAY__PROT", "1", "did you mean port"),
        ("GATEWAY__PORT", "eighty", "must be a whole number"),
        ("GATEWAY__PORT", "70000", "must be from 0 to 65535"),
        ("GATEWAY__PORT__NUMBER", "1", "unknown key number"),
        ("CHANNELS__LINE__ACCOUNTS__3__NAME", "shop", "without gaps"),
    ],
)
def test_a_mistake_names_its_variable(name, text, said):
    with pytest.raises(Unreadable, match=f"^{environment.CONFIG}{name}: .*{said}"):
        environment.overlay({}, {environment.CONFIG + name: text}, environment.CONFIG)


@pytest.mark.parametrize("name", ["DUDUCLAW_LANGUAGE", "DUDUCLAW_CONFIG__GENERAL__DEFAULT_LANGUAGE"])
def test_a_mistake_is_told_in_the_language_of_the_variables(service, name):
    service.configure(general={"default_language": "zh-TW"})
    done = service.cli("run", env={name: "en", "DUDUCLAW_CONFIG__GATEWAY__PROT": "1"})
    assert "did you mean port" in done.stderr
