import json
import re

import pytest

from ingress.inbox.storage.connection import Inbox
from simulator.line import Fault
from tests.dashboard import add_user
from tests.programs import need


@pytest.fixture(autouse=True)
def patient_line(monkeypatch):
    """LINE gives its test of a webhook two seconds, which a busy machine can miss."""
    monkeypatch.setattr("simulator.line.webhooks._LINE_DEADLINE_SECONDS", 30)


def doctor(service, *flags):
    """The findings that are not "ok", as (check, level) to their text."""
    done = service.cli("doctor", "--json", *flags)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == (not report["ok"]), done.stderr
    assert service.line.token not in done.stdout and not re.search("U[0-9a-f]{32}", done.stdout)
    found = {}
    for one in report["findings"]:
        if one["level"] != "ok":
            assert one["fix"]
            key = (one["check"], one["level"])
            found[key] = found.get(key, "") + f"{one['message']} {one['fix']}\n"
    assert report["ok"] == all(level != "problem" for _, level in found)
    return found


def test_a_sound_service_leaves_only_what_no_api_shows(service, line, user):
    need("bwrap")
    service.employee(proactive={"notify_channel": "line", "notify_chat_id": user})
    service.employee(
        "boxed", runtime={"provider": "command", "command": ["cat"]}, container={"sandbox_enabled": True}
    )
    add_user(service)
    service.start()
    assert set(doctor(service)) == {("redelivery", "note"), ("backup", "note")}
    assert not line.sent
    doctor(service, "--test-alert")
    assert line.texts(user) == ["This is a test alert from duduclaw doctor."]
    service.configure(general={"default_language": "zh-TW"})
    assert "0 個問題，0 個警告" in service.cli("doctor").stdout


def test_a_new_home_is_told_what_is_missing_and_is_not_changed(service):
    before = sorted(service.home.root.rglob("*"))
    found = doctor(service)
    assert {key for key in found if key[1] != "note"} == {
        *(("service", "warning"), ("webhook_url", "problem"), ("admin", "warning"), ("alerts", "warning"))
    }
    assert sorted(service.home.root.rglob("*")) == before
    assert ("alerts", "problem") in doctor(service, "--test-alert")


def test_a_link_that_staff_cannot_open(service, user):
    service.employee(proactive={"notify_channel": "line", "notify_chat_id": user})
    service.employee(handover={"keywords": ["staff"]})
    assert "dashboard_url" in doctor(service)["alerts", "warning"]
    service.configure(gateway={"dashboard_url": "https://dashboard.shop.example"})
    assert ("alerts", "warning") not in doctor(service)


def test_lines_side(service, line):
    service.configure(channels={"line_channel_secret": "0" * 32})
    service.start()
    line.quota, line.usage = 200, 190
    found = doctor(service)
    assert "channel secret is wrong" in found["webhook_test", "problem"]
    assert "10 of 200" in found["quota", "warning"]

    line.webhook_url = f"{service.url}/callback?key=hidden"
    found = doctor(service)
    assert "must end in /webhook/line" in found["webhook_test", "problem"]
    assert "hidden" not in found["webhook_url", "warning"]

    service.stop()
    assert "COULD_NOT_CONNECT" in doctor(service)["webhook_test", "problem"]
    line.fail("info", Fault(drop="before"))
    assert "did not answer" in doctor(service)["token", "problem"]
    service.configure(channels={"line_channel_token": "revoked"})
    assert "refuses the channel token" in doctor(service)["token", "problem"]


def test_faults_on_the_host_are_all_found_in_one_run(service):
    service.employee(runtime={"provider": "command", "command": ["no-such-program"]})
    service.write("agents/other/agent.toml", "[agent]\nstatuss = 1")
    service.access({"blocked_user": []})
    service.configure(
        relay={"enabled": True, "url": "ws://relay.example.com"},
        backup={"schedule_enabled": True},
        gateway={"admin_bind": "0.0.0.0"},
    )
    Inbox(service.home).close()
    with service.home.inbox.open("r+b") as file:
        file.seek(8192)
        file.write(b"\xff" * 8192)
    service.home.root.chmod(0o755)
    service.home.config.chmod(0o644)
    found = doctor(service)
    for key, words in {
        ("settings", "problem"): "blocked_user.*\n.*statuss",
        ("settings", "warning"): "0.0.0.0",
        ("runtime", "problem"): "no-such-program",
        ("permissions", "problem"): "config.toml.*chmod 700",
        ("database", "problem"): "duduclaw restore",
        ("relay", "warning"): "can lose events",
        ("relay", "problem"): "TLS",
        ("backup", "warning"): "no recent backup",
    }.items():
        assert re.search(words, found[key])

    service.write("config.toml", "[oops")
    assert {("settings", "problem"), ("database", "problem")} <= set(doctor(service))
