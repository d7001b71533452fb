"""The Conversations pages in Chromium, as staff meet them on a phone and at a desk."""

import io
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from ingress.platform.digests import chat_id
from simulator.line import Fault
from tests.dashboard import PASSWORD, Visitor, add_user
from tests.service import Service, wait_for

MARKUP = '<img src=x onerror="alert(1)"><b>{{ 7*7 }}</b>'
WORDS = {
    "en": ("Waiting for staff", "Free Reply", "Send", "Sent by free Reply", "Give back", "Did not arrive"),
    "zh-TW": ("等候專人", "免費回覆", "送出", "已用免費回覆送出", "交回助理", "沒有送達"),
}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("conversations")) as service:
        service.scripted()
        service.employee(handover={"keywords": ["真人客服"]})
        add_user(service)
        add_user(service, "manager@example.com", "manager")
        yield service.start()
    assert "Traceback" not in service.log and "request_failed" not in service.log


@pytest.fixture
def service(running):
    running.configure(transcripts={"enabled": True})
    return running


def photo():
    Image.new("RGB", (320, 200), (240, 170, 180)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def assert_fits_and_shows_text_as_text(page, picture):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    expect(page.locator("main img[src=x]")).to_have_count(0)
    expect(page.locator("main")).to_contain_text(MARKUP)
    page.screenshot(path=picture)


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("language", WORDS)
def test_staff_find_who_waits_and_answer(service, line, page, tmp_path, language, width):
    waiting, free, send, sent_free, give_back, not_arrived = WORDS[language]
    user, order = line.user(f"小美 {MARKUP}"), f"草莓蛋糕{width}{language}"
    page.set_viewport_size({"width": width, "height": 844})
    page.goto(f"{service.admin_url}/login?next=/conversations&lang={language}")
    page.locator("[name=email]").fill("manager@example.com")
    page.locator("[name=password]").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{service.admin_url}/conversations")

    line.fail("reply", Fault(status=403))
    service.wait(service.say(user, f"我想訂{order}"), "undelivered")
    service.say(user, "我要找真人客服")
    wait_for(lambda: line.texts(user))
    service.wait(service.post(line.media(user, "image", photo())), "completed", "with_staff")
    service.wait(service.say(user, MARKUP), "completed", "with_staff")
    chat = chat_id(line.destination, user)
    wait_for(lambda: service.sql("SELECT 1 FROM ingress_chats WHERE chat = ? AND name != ''", chat))
    page.reload()
    expect(page.locator(".chats li").first).to_contain_text(waiting)
    assert_fits_and_shows_text_as_text(page, tmp_path / "list.png")

    page.locator(".chats a").first.click()
    expect(page.locator("#route")).to_contain_text(free)
    expect(page.locator(".employee")).to_contain_text(not_arrived)
    page.locator(".bubble img").scroll_into_view_if_needed()
    expect(page.locator(".bubble img")).to_have_js_property("naturalWidth", 320)
    page.locator("textarea").fill("好的，週六可以取貨")
    service.wait(service.say(user, "還在嗎"), "completed", "with_staff")
    page.clock.fast_forward(3000)
    expect(page.locator(".customer").last).to_contain_text("還在嗎")
    page.get_by_role("button", name=send, exact=True).dblclick()
    wait_for(lambda: line.texts(user)[1:])
    expect(page.locator(".staff")).to_contain_text(sent_free)
    assert_fits_and_shows_text_as_text(page, tmp_path / "conversation.png")

    page.get_by_role("button", name=give_back).click()
    expect(page.get_by_role("status").first).to_be_visible()
    assert service.ask(user, "謝謝") == "re: 謝謝"
    assert line.texts(user)[1:] == ["好的，週六可以取貨", "re: 謝謝"]

    page.goto(f"{service.admin_url}/conversations")
    page.get_by_role("searchbox").fill(order)
    page.keyboard.press("Enter")
    expect(page.locator(".excerpt")).to_have_text([f"re: 我想訂{order}", f"我想訂{order}"])
    assert_fits_and_shows_text_as_text(page, tmp_path / "search.png")


def test_text_and_photos_need_the_role_and_the_setting(service, line, user):
    service.ask(user, "my address")
    service.wait(service.post(line.media(user, "image", photo())), "completed")
    path, manager = f"/conversations/{chat_id(line.destination, user)}", Visitor(service, "manager")
    shown = manager.get(path).text
    picture = re.search(r"/conversations/\w+/photos/\d+", shown)[0]
    assert "my address" in shown and manager.get(picture).content == photo()
    employee = Visitor(service, "employee")
    assert [employee.get(one).status_code for one in ("/conversations", path, picture)] == [403] * 3

    service.configure(transcripts={"enabled": False})
    assert "my address" not in manager.get(path).text + manager.get("/conversations").text
    assert not manager.get(picture).ok


def test_an_old_page_cannot_end_a_newer_handover(service, line, user):
    service.ask(user, "hello")
    path, manager = f"/conversations/{chat_id(line.destination, user)}", Visitor(service, "manager")
    since = re.search(r'name="since" value="([\d.]+)"', manager.post(path, action="take").text)[1]
    assert "The assistant is answering" in manager.post(path, action="give_back", since=since, once="a").text
    service.wait(service.say(user, "真人客服"), "completed", "with_staff")
    stale = manager.post(path, action="give_back", since=since, once="b").text
    assert "asked for staff again" in stale and "Waiting for staff" in stale


def thread(service, user):
    """The text of each entry of the user's conversation, as a manager reads it."""
    shown = Visitor(service, "manager").get(f"/conversations/{chat_id(service.line.destination, user)}").text
    entries = re.findall(r'<li class="(?:customer|employee)">(.*?)</li>', shown, re.S)
    return [" ".join(re.sub(r"<time.*?</time>|<.*?>", " ", entry).split()) for entry in entries]


def test_staff_read_what_was_quoted_picked_and_attached(service, line, user):
    service.wait(cake := service.say(user, "strawberry cake"), "completed")
    service.ask(user, "this one", quotedMessageId=cake["message"]["id"])
    service.wait(service.post(line.postback(user, "book", date="2030-03-08")), "completed")
    service.wait(service.post(line.media(user, "file", b"%PDF", fileName="order.pdf")), "completed")
    assert thread(service, user)[2::2] == [
        "strawberry cake this one",
        "Tapped a button 2030-03-08 book",
        "Attached file order.pdf",
    ]


def test_staff_read_an_answer_without_its_markers(service, line, user):
    service.employee(model={"image_prefixes": ["https://shop.example/"]})
    answer = r"Here it is\n![Tart](https://shop.example/t.jpg)\n[[choices: Yes | No]]"
    service.wait(service.say(user, f"sh:printf '{answer}'"), "completed")
    assert thread(service, user)[1] == "Here it is 🖼 Tart Yes No Assistant Sent by free Reply"
    assert "Here it is\n🖼 Tart</span>" in Visitor(service, "manager").get("/conversations").text


def test_staff_see_messages_that_wait_or_got_no_answer(service, line, user):
    service.wait(service.say(user, "fail"), "undelivered")
    service.wait(service.say(user, "a cake hold:oven"), "dispatching")
    service.wait_for_snapshot(last := service.say(user, "for Saturday"))
    assert thread(service, user) == [
        "fail Not answered The turn failed or timed out.",
        "a cake hold:oven Waiting for an answer",
        "for Saturday Waiting for an answer",
    ]
    service.configure(transcripts={"enabled": False})
    assert thread(service, user) == []
    service.configure(transcripts={"enabled": True})
    service.open_gate("oven")
    service.wait(last, "completed")
    assert thread(service, user)[1::2] == ["a cake hold:oven", "for Saturday"]


def test_staff_still_see_a_crashed_turns_message_after_its_chat_has_gone_on(tmp_path):
    with Service(tmp_path) as service:
        service.scripted()
        service.configure(transcripts={"enabled": True})
        service.switch(unblock_after_seconds=1)
        add_user(service)
        add_user(service, "manager@example.com", "manager")
        crashed = service.start().say(user := service.line.user(), "a cake hold:never")
        wait_for(service.turns)
        service.signal("worker")
        service.wait(crashed, "uncertain")
        service.ask(user, "hello?")
        assert thread(service, user)[-1].startswith("a cake hold:never Not answered")


def test_an_open_conversation_asks_to_sign_in_once_its_session_has_ended(service, line, page, user):
    service.ask(user, "hello")
    page.goto(f"{service.admin_url}/conversations/{chat_id(line.destination, user)}")
    page.locator("[name=email]").fill("manager@example.com")
    page.locator("[name=password]").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator(".customer")).to_contain_text("hello")
    page.wait_for_load_state()
    page.context.clear_cookies()
    page.clock.fast_forward(3000)
    expect(page.locator("[name=password]")).to_be_visible()


def test_with_two_businesses_a_conversation_names_its_own(service, line, user):
    clinic, manager = line.add_account(), Visitor(service, "manager")
    service.ask(user, "a cake")
    assert ">default<" not in manager.get("/conversations").text
    account = {"name": "clinic", "channel_secret": clinic.secret, "channel_token": clinic.token}
    service.configure(channels={"line": {"accounts": [account]}})
    service.wait(service.post(line.text(user, "a check-up"), account=clinic), "completed", account=clinic)
    assert re.search(">clinic<.*check-up.*>default<.*a cake", manager.get("/conversations").text, re.S)
    assert ">clinic<" in manager.get(f"/conversations/{chat_id(clinic.destination, user)}").text


def test_a_paused_service_says_why_nothing_is_sent(service, line, user):
    service.ask(user, "hello")
    path, manager = f"/conversations/{chat_id(line.destination, user)}", Visitor(service, "manager")
    service.switch(line_paused=True)
    try:
        shown = manager.post(path, action="take").text
    finally:
        service.switch(line_paused=False)
    assert "The service is paused" in shown and "Automatic notice" in shown
    assert "The service is paused" not in manager.get(path).text
