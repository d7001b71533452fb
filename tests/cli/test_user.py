from tests.dashboard import EMAIL, PASSWORD, login


def test_the_first_admin_can_be_added_at_any_time_and_the_rest_needs_the_service_stopped(service):
    def user(*arguments, input=PASSWORD, **env):
        return service.cli("user", *arguments, input=input, env=env)

    service.start()
    assert user("add", EMAIL, "--password-stdin", DUDUCLAW_TURN_ID="run").returncode == 1
    assert "8 to 1024" in user("add", EMAIL, "--password-stdin", input="short\n").stderr
    assert not service.home.users.exists()
    assert user("add", EMAIL, "--password-stdin", input=f"\ufeff{PASSWORD}\r\n").returncode == 0
    assert login(service).ok

    changes = [
        ("add", "second@example.com", "--role", "Manager", "--password-stdin"),
        ("password", EMAIL, "--password-stdin"),
        ("role", "second@example.com", "admin"),
        ("remove", "second@example.com"),
    ]
    for change in changes:
        done = user(*change)
        assert done.returncode == 1 and "managed in the dashboard" in done.stderr
    assert [(one["email"], one["role"]) for one in service.json("user", "list")["users"]] == [
        (EMAIL, "admin")
    ]
    while login(service, password="forgotten").status_code != 429:
        pass

    service.stop()
    assert [user(*change, input="a new password").returncode for change in changes] == [0] * 4
    assert "there must be an Admin" in user("remove", EMAIL).stderr
    service.start()
    assert login(service, password="a new password").ok
    assert login(service).status_code == 401
