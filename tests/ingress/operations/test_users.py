import json

import pytest

from ingress.operations import passwords, sign_in
from ingress.operations.users import Users
from ingress.platform import clock
from ingress.platform.errors import Refused
from ingress.platform.home import Home

BOSS, PASSWORD = "boss@example.com", "a long password"


@pytest.fixture
def users(tmp_path):
    with Users(Home(tmp_path)) as users:
        users.add(BOSS, PASSWORD)
        yield users


def refusal(function, *arguments):
    with pytest.raises(Refused) as caught:
        function(*arguments)
    return caught.value.code


def test_only_adding_a_user_makes_the_file(tmp_path):
    home = Home(tmp_path)
    with Users(home) as users:
        assert (users.has_admin(), users.all(), sign_in.user_of_token(users, "x")) == (False, [], None)
        assert refusal(sign_in.sign_in, users, BOSS, PASSWORD) == "invalid_credentials"
        assert refusal(users.remove, BOSS) == "no_such_user"
        for email in ("", "boss", "a b@c", "a@b@c", "a\x1b@c", "a" * 300 + "@c"):
            assert refusal(users.add, email, PASSWORD) == "invalid_email"
        for password in ("", "short", "two\nlines of it", "x" * 1025):
            assert refusal(users.add, BOSS, password) == "invalid_password"
        assert refusal(users.add, BOSS, PASSWORD, "root") == "invalid_role"
        assert list(tmp_path.iterdir()) == []
        assert refusal(users.add, BOSS, PASSWORD, "manager") == "last_admin"
        users.add(BOSS, PASSWORD)
        assert users.db.execute("SELECT password FROM users").get.startswith("$argon2id$")
    assert home.users.stat().st_mode & 0o777 == 0o600


def test_an_address_and_a_password_work_however_they_are_typed(users):
    assert refusal(users.add, " Boss@Example.com ", PASSWORD) == "user_exists"
    token = sign_in.sign_in(users, " BOSS@example.com", "ａ ｌｏｎｇ password")
    assert sign_in.user_of_token(users, token).email == BOSS


def test_the_last_admin_stays(users):
    assert refusal(users.remove, BOSS) == refusal(users.set_role, BOSS, "manager") == "last_admin"
    users.add("next@example.com", PASSWORD)
    users.set_role(BOSS, "manager")
    assert refusal(users.remove, "next@example.com") == "last_admin"
    assert [user.role for user in users.all()] == ["manager", "admin"]
    trail = [json.loads(line)["details"] for line in users.home.audit.read_text().splitlines()]
    assert [line["outcome"] for line in trail] == ["added", "added", "role_changed"]


def test_a_token_ends_with_its_password_its_user_or_a_sign_out(users):
    users.add(other := "other@example.com", PASSWORD)
    kept = sign_in.sign_in(users, BOSS, PASSWORD)
    for end in (users.sign_out, lambda email: users.set_password(email, PASSWORD), users.remove):
        token = sign_in.sign_in(users, other, PASSWORD)
        end(other)
        assert sign_in.user_of_token(users, token) is None
    users.add(other, PASSWORD)
    assert sign_in.user_of_token(users, token) is None
    assert sign_in.user_of_token(users, kept).email == BOSS


def test_a_password_changed_during_a_sign_in_lets_nobody_in(users, monkeypatch):
    monkeypatch.setattr(passwords, "matches", lambda *_: users.set_password(BOSS, "another one") or True)
    assert refusal(sign_in.sign_in, users, BOSS, PASSWORD) == "invalid_credentials"


@pytest.mark.parametrize("email", [BOSS, "nobody@example.com"])
def test_waits_double_and_do_not_tell_who_has_an_account(users, monkeypatch, email):
    now, waits = 1000, []
    monkeypatch.setattr(clock, "now", lambda: now)
    monkeypatch.setattr(passwords, "matches", lambda *_: False)
    for _ in range(sign_in.FREE_ATTEMPTS - 1):
        assert refusal(sign_in.sign_in, users, email, "wrong") == "invalid_credentials"
    for _ in range(7):
        assert refusal(sign_in.sign_in, users, email, "wrong") == "invalid_credentials"
        with pytest.raises(sign_in.Throttled) as caught, Users(users.home) as reopened:
            sign_in.sign_in(reopened, email.upper(), PASSWORD)
        waits.append(caught.value.seconds)
        now += waits[-1]
    assert waits == [30, 60, 120, 240, 480, 900, 900]
    assert "nobody" not in users.home.audit.read_text()


def test_the_decoy_hash_opens_nothing():
    assert not passwords.matches(None, "")
