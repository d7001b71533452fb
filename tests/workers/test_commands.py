"""Who may use which chat command, and what becomes of photos."""

from ingress.conversations.history import History
from tests.history import exchange


def photos(service):
    return sorted(path.read_bytes() for path in service.home.agents.glob("*/attachments/*/*"))


def test_only_an_admin_sees_the_usage(service, line, user):
    service.access({"admin_users": [admin := line.user()]})
    service.start()
    for text in ("/usage", "@assistant /usage"):
        assert service.ask(user, text) == "Only an admin may use that command here."
    assert "tokens" in service.ask(admin, "/usage")


def test_only_an_admin_erases_the_history_of_a_group(service, line, user):
    service.access({"admin_users": [admin := line.user()]})
    group = line.group(user, admin)
    chat = service.start().wait(service.say(user, "hi", group=group), "completed")["chat"]
    with History(service.home) as history:
        history.record(chat, "assistant", exchange("hi", "hello"))
        for member in (user, None):
            assert "Only an admin" in service.ask(member, "/new", group=group)
        assert history.recent(chat, "assistant", 10, 100)
        assert "forgotten" in service.ask(admin, "/new", group=group)
        assert not history.recent(chat, "assistant", 10, 100)


def test_help_offers_only_what_the_sender_may_use(service, line, user):
    service.access({"admin_users": [admin := line.user()]})
    group = line.group(user, admin)
    service.start()

    def offered(sender, **where):
        text = service.ask(sender, "/help", **where)
        return [name for name in ("/status", "/new", "/usage", "!STOP") if name in text]

    assert offered(user) == ["/status", "/new"]
    assert offered(user, group=group) == ["/status"]
    assert offered(admin, group=group) == ["/status", "/new", "/usage", "!STOP"]


def test_new_erases_the_photos_of_that_conversation(service, line, user):
    service.scripted()
    service.start()
    for sender, content in ((user, b"mine"), (line.user(), b"theirs")):
        service.wait(service.post(line.media(sender, "image", content)), "completed")
    assert photos(service) == [b"mine", b"theirs"]
    service.ask(user, "/new")
    assert photos(service) == [b"theirs"]


def test_a_photo_that_the_runtime_cannot_read_is_never_fetched(service, line, user):
    photo = service.start().post(line.media(user, "image", b"picture"))
    service.wait(photo, "completed", "attachment_unreadable")
    assert ([call.endpoint for call in line.calls], photos(service)) == (["reply"], [])
