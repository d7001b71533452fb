"""Whatever stops a command is one line on stderr, and with --json a code as well."""

import json

import pytest

from ingress.inbox.storage.connection import Inbox
from tests.operating import OPS, park


def refusal(service, *command, **env):
    done = service.cli(*command, "--json", env=env)
    error = json.loads(done.stdout)["error"]
    assert (done.returncode, done.stderr) == (1, f"Error: {error['message']}\n")
    return error["code"]


def test_an_inbox_that_opens_and_is_damaged_further_in(service, line):
    with Inbox(service.home) as inbox:
        park(inbox, line, "uncertain", "worker_lost", count=300)
    data = service.home.inbox.read_bytes()
    service.home.inbox.write_bytes(data[: len(data) // 2].ljust(len(data), b"\xff"))
    for command in (("status",), (*OPS, "list")):
        assert refusal(service, *command) == "storage_unavailable"


def test_every_command_with_the_flag_gives_a_code(service):
    assert refusal(service, "pair", DUDUCLAW_AGENT_ID="sales") == "employee_process"
    service.home.users.write_text("junk" * 2000)
    assert refusal(service, "user", "list") == "storage_unavailable"


def test_a_home_that_is_a_file(service):
    done = service.cli("init", env={"DUDUCLAW_HOME": str(service.home.config)})
    assert done.returncode == 1 and "is not a folder" in done.stderr


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [(("remove", "\udcff"), 1, "no user has that address"), (("add", "a@b.c"), 2, "--password-stdin")],
)
def test_bad_input_to_user(service, command, status, said):
    done = service.cli("user", *command)
    assert done.returncode == status and said in done.stderr.splitlines()[-1]
