import re
from urllib.parse import quote

from gateway.admin.dashboard.routes import ROUTES
from tests.dashboard import EMAIL, PASSWORD, Visitor, audited, login
from tests.service import wait_for

MARKUP = "<script>alert(1)</script>"


def failed_turns(service, count):
    service.scripted()
    service.start()
    said = [service.say(service.line.user(), "fail on my secret") for _ in range(count)]
    return [service.wait(event, "undelivered") for event in said]


def ticked(page):
    return re.findall(r'name="event" value="([^"]+)"', page.text)


def test_every_route_needs_its_role_and_every_form_its_token(service):
    service.start()
    assert "duduclaw user add" in service.http.get(service.admin_url).text
    boss, manager, employee = (Visitor(service, role) for role in ("admin", "manager", "employee"))
    open_to = {
        employee: {"GET /", "GET /activity", "GET /activity/{id}", "GET /account", "POST /account"},
        manager: {
            *("GET /files", "GET /files/{id}", "GET /approvals", "GET /approvals/{id}"),
            *("GET /conversations", "GET /conversations/{id}", "POST /conversations/{id}"),
            "GET /conversations/{id}/photos/{message}",
        },
    }
    open_to[manager] |= open_to[employee]
    for where in ROUTES.keys() - {"GET /login", "POST /login"}:
        method, path = where.format(id=1, name=1, message=1).split()
        stranger = service.http.request(method, service.admin_url + path, allow_redirects=False)
        assert stranger.status_code == 303 and stranger.headers["Location"].startswith("/login"), where
        if method == "POST":
            assert {boss.post(path, csrf=csrf).status_code for csrf in ("", manager.csrf, "é")} == {403}
            for header in (
                {"Origin": "http://127.0.0.1:1"},
                {"Origin": "null"},
                {"Sec-Fetch-Site": "same-site"},
            ):
                assert boss.post(path, header).status_code == 403, where
        for visitor, allowed in open_to.items() if path != "/logout" else ():
            answer = visitor.get(path) if method == "GET" else visitor.post(path)
            assert (answer.status_code != 403) == (where in allowed), where
    assert [line["code"] for line in audited(service, "channel_ingress_resolution")] == ["forbidden"] * 4

    cookie = boss.signed_in.history[0].headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie and "Secure" not in cookie
    assert "default-src 'none'" in boss.get("/").headers["Content-Security-Policy"]
    assert boss.http.post(f"{boss.url}/api/rpc", json={"method": "activity.list"}).status_code == 401
    kept = boss.http.cookies.get_dict()
    assert boss.post("/logout", {"Origin": boss.url}).url.endswith("/login")
    assert boss.get("/", cookies=kept).url.endswith("/login")


def test_signing_in_leads_back_only_to_our_own_pages(service):
    boss = Visitor(service.start())
    asked = service.http.get(f"{boss.url}/events/{'c' * 64}?lang=en")
    back = re.search(r'name="next" value="([^"]*)"', asked.text)[1]
    elsewhere = ("//elsewhere.example", "/\\elsewhere.example", "https://elsewhere.example", "/a\r\nX: y")
    for wanted, reached in {back: f"/events/{'c' * 64}?lang=en", **dict.fromkeys(elsewhere, "/")}.items():
        answer = service.http.post(
            f"{boss.url}/login",
            {"email": EMAIL, "password": PASSWORD, "next": wanted},
            headers={"X-Forwarded-Proto": "https"},
            allow_redirects=False,
        )
        assert answer.headers["Location"] == reached and "Secure" in answer.headers["Set-Cookie"]


def test_pages_show_no_text_token_or_line_id_and_what_is_typed_stays_text(service, line, user):
    service.scripted()
    service.start()
    group = line.group(user)
    said = [service.say(user, text, group=group) for text in ("my secret", "fail my secret", "fail secret")]
    rows = [
        service.wait(*pair) for pair in zip(said, ("completed", "undelivered", "undelivered"), strict=True)
    ]
    note = f"{MARKUP} for {user}"
    assert service.cli("ops", "channel-ingress", "resolve", rows[1]["id"], "--note", note).returncode == 3
    boss = Visitor(service)
    seen = {"expected_revision": rows[2]["revision"], "expected_attempt": 1}
    assert "Applied." in boss.post(f"/events/{rows[2]['id']}", action="close", note=note, **seen).text

    paths = [where[4:] for where in ROUTES if where.startswith("GET") and "{" not in where]
    paths += [f"/events/{row['id'][:12]}" for row in rows]
    paths += [f"/inbox?{name}={quote(MARKUP)}" for name in ("q", "reason")]
    for language, word in (("en", "Sign"), ("zh-TW", "登")):
        boss.get(f"/?lang={language}")
        pages = [boss.get(path) for path in paths]
        assert all(page.ok and word in page.text for page in pages)
        shown = "".join(page.text for page in pages)
        assert f"{MARKUP} for #".replace("<", "&lt;").replace(">", "&gt;") in shown
        secrets = (user, group, line.destination, line.token, line.secret, said[1]["replyToken"])
        for hidden in (*secrets, "my secret", MARKUP, boss.http.cookies["duduclaw_session"]):
            assert hidden not in shown
    assert "找不到事件" in boss.get(f"/events/{'0' * 12}").text
    for path in (
        "/?range=1y",
        "/inbox?status=x",
        "/inbox?before=-1",
        f"/files?before={'9' * 30}",
        "/files/²",
    ):
        assert boss.get(path).status_code == 400, path

    service.write("config.toml", "[broken")
    assert "不是有效的 TOML" in boss.get("/").text
    # Whether transcripts may be read is in that file, so their page can only name the cause.
    assert [path for path in paths if not boss.get(path).ok] == ["/conversations"]
    assert "不是有效的 TOML" in boss.get("/conversations").text


def test_a_bulk_action_takes_what_its_preview_showed_and_skips_what_changed(service):
    rows, boss = failed_turns(service, 3), Visitor(service)
    assert boss.get(f"/inbox?q=+{rows[0]['id'][:12].upper()}+").url.endswith(rows[0]["id"])
    listed = ticked(boss.get("/inbox?status=undelivered&reason=turn_failed"))
    assert "tick some events" in boss.post("/inbox/preview", action="close").text
    assert "3 left out" in boss.post("/inbox/preview", action="retry", event=listed).text
    assert ticked(boss.post("/inbox/preview", action="close", event=listed[:1])) == listed[:1]
    shown = ticked(boss.post("/inbox/preview", action="rerun", scope="all", status="undelivered"))
    assert shown == listed[::-1]
    assert "Refused: 3" in boss.post("/inbox/apply", action="rerun", note="unconfirmed", event=shown).text
    again = boss.post("/inbox/apply", action="close", event=shown)
    assert again.status_code == 400 and "a note is required" in again.text and ticked(again) == shown

    newcomer = service.wait(service.say(service.line.user(), "fail"), "undelivered")
    seen = {
        "expected_revision": rows[0]["revision"],
        "expected_attempt": 1,
        "action": "close",
        "note": "first",
    }
    assert boss.post(f"/events/{rows[0]['id']}", **seen).ok
    assert "has changed since" in boss.post(f"/events/{rows[0]['id']}", **seen).text
    result = boss.post("/inbox/apply", action="close", note="the rest", event=shown).text
    assert "Applied: 2" in result and "since the preview: 1" in result
    assert service.sql("SELECT id FROM ingress_events WHERE status != 'closed'") == [{"id": newcomer["id"]}]


def test_the_inbox_pages_through_every_event(service, line):
    service.switch(line_paused=True)
    service.start()
    service.post(*(said := [line.text(line.user(), "hello") for _ in range(60)]))
    boss = Visitor(service)
    first = boss.get("/inbox?status=ready").text
    second = boss.get(re.search(r'rel="next" href="([^"]+)"', first)[1].replace("&amp;", "&")).text
    assert re.findall(r"/events/(\w+)", first + second) == [service.id_of(event) for event in said[::-1]]
    assert 'rel="next"' not in second and "Paused" in boss.get("/").text


def test_a_delivered_file_is_an_attachment_for_as_long_as_it_is_the_employees_own(service, user):
    service.scripted()
    service.start()
    service.ask(user, "sh:yes '<b>' | head -c 600000 > 報價.html; echo 📎DELIVER:報價.html")
    manager = Visitor(service, "manager")
    link = re.search(r'href="(/files/\d+)"', manager.get("/files").text)[1]
    download = manager.get(link)
    assert download.content == b"<b>\n" * 150_000
    assert download.headers["Content-Type"] == "application/octet-stream"
    assert re.fullmatch(f"attachment; .*{quote('報價.html')}", download.headers["Content-Disposition"])

    (path := service.home.agents / "assistant" / "報價.html").unlink()
    path.symlink_to(service.home.config)
    assert manager.get(link).status_code == manager.get("/files/99").status_code == 404


def test_an_admin_manages_users_and_each_user_their_own_password(service):
    boss = Visitor(service.start())
    for action in ("remove", "role"):
        assert (
            "there must be an Admin" in boss.post("/users", action=action, email=EMAIL, role="manager").text
        )
    new = {"email": "employee@example.com", "password": PASSWORD, "role": "employee"}
    assert "Saved." in boss.post("/users", action="add", **new).text
    assert "already a user" in boss.post("/users", action="add", **new).text
    employee = Visitor(service, "employee")
    boss.post("/users", action="role", email=employee.email, role="manager")
    assert employee.get("/files").ok

    assert employee.post("/account", current="a wrong one", password="a new password").status_code == 401
    assert "Sign in again" in employee.post("/account", current=PASSWORD, password="a new password").text
    assert login(service, employee.email, "a new password").ok
    boss.post("/users", action="password", **new)
    employee = Visitor(service, "employee")
    boss.post("/users", action="sign_out", email=employee.email)
    assert employee.get("/").url.endswith("/login")
    boss.post("/users", action="remove", email=employee.email)
    assert login(service, employee.email).status_code == 401
    actors = [line["actor"] for line in audited(service, "dashboard_user")]
    assert actors == ["command line", EMAIL, EMAIL, employee.email, EMAIL, EMAIL, EMAIL]


def test_the_story_of_a_merged_a_waiting_and_a_deciding_event(service, line, user):
    service.scripted()
    service.switch(line_paused=True)
    service.start()
    leader, merged = service.say(user, "one"), service.say(user, "two")
    service.wait_for_snapshot(merged)
    service.switch(line_paused=False)
    service.wait(leader, "completed")
    asking = service.say(user, "sh:duduclaw turn progress soon; duduclaw turn approve sure; echo done")
    request = wait_for(lambda: service.sql("SELECT id FROM ingress_decisions"))[0]["id"]
    service.wait(deciding := service.say(user, f"approve {request}"), "completed")
    service.wait(asking, "completed")
    service.employee(runtime={"command": [str(service.folder / "no such program")]})
    service.wait(waiting := service.say(user, "three"), "ready", "runtime_unavailable")

    boss = Visitor(service)
    for event, shown in (
        (leader, service.id_of(merged)),
        (merged, service.id_of(leader)),
        (asking, "Progress notices"),
        (deciding, service.id_of(asking)),
        (waiting, "could not be reached"),
    ):
        page = boss.get(f"/events/{service.id_of(event)}").text
        assert shown in page and "What you can do" not in page
