"""The dashboard in Chromium, as an operator meets it."""

from playwright.sync_api import expect

from tests.dashboard import EMAIL, PASSWORD, add_user
from tests.service import wait_for


def sign_in(page, service, path="/"):
    add_user(service)
    page.goto(service.admin_url + path)
    page.get_by_label("E-mail").fill(EMAIL)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(service.admin_url + path)


def test_a_killed_workers_chat_moves_again_after_an_approved_rerun(service, line, user, page):
    service.scripted()
    # On a slow machine the chat would be blocked for long enough to get this notice.
    service.employee(messages={"delayed": ""})
    service.start()
    sign_in(page, service, "/activity")
    expect(page.get_by_text("Nothing to report")).to_be_visible()

    lost = service.say(user, "book it hold:gate")
    wait_for(service.turns)
    behind = service.say(user, "and then")
    service.signal("worker")
    short = service.wait(lost, "uncertain")["id"][:12]
    service.advance(31)
    wait_for(lambda: service.sql("SELECT 1 FROM ingress_activity"))
    # The open page refreshes by itself.
    page.clock.fast_forward(5000)
    page.get_by_role("link", name=short).click()
    expect(page.get_by_text("Waiting behind it in this chat: 1")).to_be_visible()
    expect(page.locator("summary")).to_contain_text(["Rerun", "Close"])
    expect(page.locator("summary")).to_have_count(2)
    page.goto(f"{service.admin_url}/events/{service.id_of(behind)}")
    expect(page.get_by_text("It waits behind")).to_contain_text(short)
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("link", name="Blocked chats").locator("b")).to_have_text("1")

    rerun = ("ops", "channel-ingress", "rerun", short, "--note", "no booking", "--confirm-duplicate-risk")
    assert service.cli(*rerun).returncode == 3
    page.get_by_role("link", name="Approvals").click()
    expect(page.get_by_role("article")).to_contain_text("no booking")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_contain_text("Approved")
    assert service.row(lost)["status"] == "uncertain"

    service.open_gate("gate")
    assert [service.cli(*rerun).returncode for _ in range(2)] == [0, 1]
    service.wait(behind, "completed")
    assert line.texts(user) == ["re: book it hold:gate", "re: and then"]
    assert service.turns() == ["book it hold:gate", "book it hold:gate", "and then"]
    page.goto(f"{service.admin_url}/events/{short}")
    story = ["Received", "Uncertain", f"approved by {EMAIL}", "Delivered by Push"]
    expect(page.locator(".timeline li")).to_contain_text(story)
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_text("every chat is moving")).to_be_visible()

    service.stop()
    page.clock.fast_forward(5000)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_on_a_phone_nothing_overflows_and_saved_answers_are_resent_in_bulk(service, line, page):
    service.scripted()
    service.start()
    line.quota, people = 0, [line.user(), line.user()]
    said = [service.post(line.redelivered(line.text(person, "hello"))) for person in people]
    rows = [service.wait(event, "undelivered", "push_quota_exceeded") for event in said]
    service.ask(line.user(), f"sh:touch {'long' * 30}; echo 📎DELIVER:{'long' * 30}")
    service.cli("ops", "channel-ingress", "resolve", rows[0]["id"], "--note", "long" * 60)
    page.set_viewport_size({"width": 340, "height": 700})
    sign_in(page, service)
    paths = (
        "/",
        "/inbox",
        "/approvals",
        "/activity",
        "/files",
        "/users",
        "/account",
        f"/events/{rows[0]['id']}",
    )
    for language in ("zh-TW", "en"):
        for path in paths:
            page.goto(f"{service.admin_url}{path}?lang={language}")
            assert page.evaluate("document.documentElement.scrollWidth") == 340, (path, language)

    line.quota = None
    page.get_by_role("link", name="Inbox", exact=True).click()
    page.get_by_label("Reason code").select_option("push_quota_exceeded")
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url("**reason=push_quota_exceeded")
    page.get_by_label("Tick all").check()
    page.get_by_role("button", name="Preview ticked").click()
    page.get_by_label("Reason").fill("the quota is back")
    page.get_by_role("button", name="Resend 2 events").click()
    expect(page.get_by_text("Applied: 2")).to_be_visible()
    for event in said:
        service.wait(event, "completed")
    assert [line.texts(person) for person in people] == [["re: hello"]] * 2
    assert service.turns().count("hello") == 2
