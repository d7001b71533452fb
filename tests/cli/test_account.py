import shutil

import pytest

from ingress.config.settings import Settings
from simulator.line.records import Account


def files(service):
    return {path: path.read_bytes() for path in service.home.root.rglob("*") if path.is_file()}


def add(service, name, account, *flags):
    credentials = ("--channel-secret", account.secret, "--channel-token", account.token)
    return service.cli("account", "add", name, *credentials, *flags)


def test_a_second_business_is_answered_by_its_own_employee_without_a_restart(service, line, user):
    service.start()
    before, clinic = service.home.config.read_bytes(), line.add_account()
    done = add(service, "clinic", clinic, "--command", "echo the clinic")
    assert done.returncode == 0 and done.stdout.endswith("duduclaw simulate --employee clinic\n"), done.stderr
    assert service.home.config.read_bytes().startswith(before) and clinic.secret not in done.stdout
    service.wait(service.post(line.text(user, "hi"), account=clinic), "completed", account=clinic)
    assert line.texts(user) == ["the clinic"] and service.ask(user, "hi") == "hi"
    assert not Settings(service.home).latest().employee("clinic").is_main


def test_a_file_from_windows_keeps_its_bytes_and_takes_several_accounts(service):
    written = "\ufeff# 註解\n" + service.home.config.read_text().rstrip() + " # last"
    service.home.config.write_bytes(before := written.replace("\n", "\r\n").encode())
    assert add(service, "診所", Account(), "--provider", "claude", "--language", "ja").returncode == 0
    by_id = ("--channel-secret", "secret://env/LATER", "--channel-id", "123")
    assert service.cli("account", "add", "third", *by_id).returncode == 0
    after = service.home.config.read_bytes()
    assert after.startswith(before) and after.count(b"\n") == after.count(b"\r\n")
    accounts = Settings(service.home).latest().config.channels.line.accounts
    found = [(one.agent_id, one.language, one.channel_id) for one in accounts]
    assert found == [("診所", "ja", ""), ("third", "", "123")]
    assert (service.home.agents / "診所/SOUL.md").exists()


def test_a_mistake_writes_nothing(service, line):
    service.configure(channels={"line": {"accounts": []}})
    before = files(service)
    for name, account, said in [
        ("Default", Account(), "an account named"),
        ("assistant", Account(), "an employee named"),
        ("../up", Account(), "letters, digits"),
        ("twin", line.account, "default has this channel secret"),
        ("half", Account(token=""), "access token or channel ID"),
        ("inline", Account(), "by hand"),
    ]:
        done = add(service, name, account)
        assert done.returncode == 1 and said in done.stderr and files(service) == before, done.stderr


@pytest.mark.parametrize("command", [("init", "--language", "en"), ("account", "add", "clinic")])
def test_a_swapped_secret_and_token_are_put_right(service, command):
    if command[0] == "init":
        shutil.rmtree(service.home.root)
    account = Account()
    swapped = (f"--channel-secret={account.token}", f"--channel-token={account.secret}")
    done = service.cli(*command, *swapped, "--provider", "claude")
    assert "swapped" in done.stdout, done.stderr
    assert Settings(service.home).latest().accounts.with_secret(account.secret).token == account.token
    persona, simulate = done.stdout.splitlines()[-2:]
    assert persona.endswith("SOUL.md") and "duduclaw simulate" in simulate
