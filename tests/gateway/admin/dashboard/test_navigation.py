"""Back, reload and double clicks in Chromium, on a phone and a desktop, in both languages."""

import pytest
from playwright.sync_api import expect

from gateway.admin.dashboard.routes import ROUTES
from ingress.inbox.storage.connection import Inbox
from ingress.platform.translations import operator_template
from tests.dashboard import EMAIL, PASSWORD, add_user, audited
from tests.operating import OPS, park, request
from tests.service import wait_for

READERS = [(width, language) for width in (360, 1280) for language in ("en", "zh-TW")]


class Reader:
    def __init__(self, page, service):
        self.page, self.service, self.language = page, service, "en"
        add_user(service)
        self.sign_in(PASSWORD)

    def sign_in(self, password):
        self.open("/login")
        self.page.fill("[name=email]", EMAIL)
        self.page.fill("[name=password]", password)
        self.page.click("button")
        self.page.wait_for_url(f"{self.service.admin_url}/")

    def in_every_way(self):
        for width, self.language in READERS:
            self.page.set_viewport_size({"width": width, "height": 800})
            self.open(f"/?lang={self.language}")
            yield width

    def open(self, path):
        self.page.goto(self.service.admin_url + path)

    def t(self, english):
        return operator_template(self.language, english)

    def button(self, english):
        return self.page.get_by_role("button", name=self.t(english), exact=True)

    def link(self, english):
        return self.page.get_by_role("link", name=self.t(english), exact=True)

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)


@pytest.fixture
def reader(service, page):
    service.scripted()
    return Reader(page, service.start())


def parked(service, count, reason="turn_failed"):
    with Inbox(service.home) as inbox:
        return park(inbox, service.line, "undelivered", reason, count=count)


def closed(service):
    return {row["id"] for row in service.sql("SELECT id FROM ingress_events WHERE status = 'closed'")}


def test_a_bulk_action_takes_what_was_seen_once_and_keeps_the_filter(service, page, reader):
    listed = f"{service.admin_url}/inbox?status=undelivered&reason=turn_failed"
    for _ in reader.in_every_way():
        seen, before = parked(service, 2), closed(service)
        reader.open("/inbox?status=undelivered")
        page.locator("[name=reason]:visible").press_sequentially("turn_f")
        reader.button("Filter").click()
        page.wait_for_url(listed)
        page.go_back()
        expect(page.locator("select[name=reason]")).to_have_value("")
        page.go_forward()

        for event in seen:
            page.get_by_label(event.id[:12]).check()
        page.get_by_role("link", name=seen[0].id[:12]).click()
        expect(reader.link("Back to the inbox")).to_have_attribute(
            "href", listed.removeprefix(service.admin_url)
        )
        newcomers = parked(service, 2)
        page.go_back()
        for event in newcomers:
            expect(page.get_by_label(event.id[:12])).not_to_be_checked()

        for event in seen:
            page.get_by_label(event.id[:12]).check()
        page.select_option("[name=action]", "close")
        reader.button("Preview ticked").click()
        reader.link("Cancel").click()
        page.wait_for_url(listed)
        page.go_back()
        page.fill("[name=note]", "seen")
        page.dblclick("button.primary")
        reader.sees(reader.t("Applied: %d") % 2)
        page.reload()
        reader.sees(reader.t("Applied: %d") % 2)
        assert closed(service) - before == {event.id for event in seen}
        page.go_back()
        reader.sees(reader.t("changed since you saw the list"))
        reader.link("Back to the inbox").click()
        page.wait_for_url(listed)


def test_a_double_click_approves_one_request_and_it_can_be_revoked(service, page, reader):
    events = parked(service, 12)
    batch = ("batch", "--action", "close", "--status", "undelivered", "--note", "all")
    ids = [request(service, "resolve", event.id, "--note", "one") for event in events[:4]]
    ids.append(request(service, *batch))
    for number, _ in enumerate(reader.in_every_way()):
        reader.open("/approvals")
        reader.button("Approve").first.dblclick()
        page.wait_for_url(f"**/approvals/{ids[number]}")
        assert service.sql("SELECT id FROM ingress_approvals WHERE status = 'approved'") == [
            {"id": ids[number]}
        ]
        reader.link("All requests").click()
        expect(page.get_by_role("status")).to_have_count(0)
        page.get_by_text(reader.t("Take this approval back")).click()
        reader.button("Revoke").click()
        reader.sees(reader.t("Denied, or revoked. Nothing was applied."))
    assert "denied" in service.cli(*OPS, "resolve", events[0].id, "--note", "one").stderr
    assert not closed(service)
    reader.open("/approvals")
    page.get_by_role("link", name=reader.t("See all %s, as they stand now") % 12).click()
    expect(page.locator("tbody tr")).to_have_count(12)


def test_forms_for_users_keep_what_was_typed_and_act_once(service, page, reader):
    for width in reader.in_every_way():
        reader.open("/users")
        form, email = page.locator("form.card"), f"{width}-{reader.language.lower()}@example.com"
        form.locator("[name=email]").fill(email)
        form.locator("[name=role]").select_option("manager")
        for again in ("a slip of the hand", PASSWORD):
            form.locator("[name=password]").fill(PASSWORD)
            form.locator("[name=password_again]").fill(again)
            reader.button("Add").dblclick()
            reader.sees(
                reader.t("Saved.") if again == PASSWORD else reader.t("the two passwords are not the same")
            )
        page.reload()
        expect(page.locator("main .notice")).to_have_count(0)
        assert [one["role"] for one in audited(service, "dashboard_user") if one["user"] == email] == [
            "manager"
        ]


def test_the_language_stays_and_a_wrong_address_gets_a_page(service, page, reader):
    for _ in reader.in_every_way():
        other = {"en": "zh-TW", "zh-TW": "en"}[reader.language]
        for path in ("/inbx", "/inbox/apply", "/forms/gone"):
            reader.open(path)
            expect(reader.link("Back to the overview")).to_be_visible()
        reader.open(f"/activity?lang={reader.language}")
        reader.open("/files")
        page.click(f"a[lang={other}]")
        expect(page.locator("html")).to_have_attribute("lang", other)
        while "/activity" not in page.url:
            page.go_back()
        expect(page.locator("html")).to_have_attribute("lang", other)


def test_the_overview_refreshes_with_a_link_in_focus_and_says_when_it_does_not(service, page, reader):
    tile = page.locator("a.tile[href*=undelivered]")
    tile.focus()
    parked(service, 2)
    page.clock.fast_forward(5000)
    expect(tile.locator("b")).to_have_text("2")
    expect(tile).to_be_focused()
    page.locator("h1").select_text()
    page.clock.fast_forward(5000)
    expect(page.locator("#paused")).to_be_visible()


def test_the_persona_is_edited_and_restored(service, page, reader):
    persona = service.home.agents / "assistant" / "SOUL.md"
    service.write("agents/assistant/SOUL.md", "\nYou sell cakes.\n")
    for _ in reader.in_every_way():
        reader.link("AI employees").click()
        reader.link("Edit the persona").click()
        expect(page.locator("textarea")).to_have_value("\nYou sell cakes.\n")
        page.fill("textarea", "你賣蛋糕。\n</textarea><b>")
        reader.button("Save").dblclick()
        reader.sees(reader.t("Saved."))
        expect(page.locator("textarea")).to_have_value("你賣蛋糕。\n</textarea><b>\n")
        assert persona.read_bytes().decode() == "你賣蛋糕。\n</textarea><b>\n"
        reader.button("Restore").dblclick()
        expect(page.locator("textarea")).to_have_value("\nYou sell cakes.\n")


def test_every_page_fits_and_every_form_is_sent_once(service, line, page, reader):
    with Inbox(service.home) as inbox:
        blocked = park(inbox, line, "uncertain", "worker_lost", count=3)
    service.ask(line.user(), "sh:echo 1 > quote.txt; echo 📎DELIVER:quote.txt")
    approval = request(service, "batch", "--action", "close", "--status", "uncertain", "--note", "checked")
    service.advance(31)
    alert = wait_for(lambda: service.sql("SELECT activity FROM ingress_activity_events"))[0]["activity"]
    paths = [where[4:] for where in ROUTES if where.startswith("GET") and "{" not in where]
    paths += [f"/events/{blocked[0].id}", f"/approvals/{approval}", f"/activity/{alert}", "/nowhere"]
    paths += ["/employees/assistant/persona", "/employees/assistant/file_ready"]
    for width in reader.in_every_way():
        for path in paths:
            reader.open(path)
            assert page.evaluate("document.documentElement.scrollWidth") == width, (path, reader.language)
            unguarded = page.locator("form[method=post]:not([action='/login']):not(:has([name=once]))")
            assert unguarded.count() == 0, path
