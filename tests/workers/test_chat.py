"""Commands, attachments, budgets and the per-sender cap."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from simulator.line import Fault
from tests.service import wait_for


@pytest.fixture
def model(service):
    """An OpenAI-compatible server behind the employee. Yields the requests that it has had."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            usage = {"prompt_tokens": 1000, "completion_tokens": 500}
            body = json.dumps({"choices": [{"message": {"content": "noted"}}], "usage": usage}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        service.employee(
            runtime={"provider": "openai_compat", "url": f"http://127.0.0.1:{server.server_port}/v1"},
            model={"preferred": "small", "input_cents_per_million": 1000, "output_cents_per_million": 2000},
        )
        yield seen
        server.shutdown()


def attachments(service, employee="assistant"):
    return list((service.home.agents / employee).glob("attachments/*/*"))


def test_commands_belong_to_the_routed_employee_and_unknown_ones_go_to_it(service, line, user):
    service.scripted("sales")
    service.employee("sales", agent={"display_name": "Sally"})
    service.access(bindings={user: "sales"})
    service.start()
    assert "Sally (sales)" in service.ask(user, " /STATUS ")
    assert "/whoami" in service.ask(user, "/help")
    assert service.ask(user, "/whoami") == f"Your LINE id: {user}"
    assert (group := line.group(user)) in service.ask(user, "/whoami", group=group)
    assert service.ask(user, "/newsletter") == "re: /newsletter"
    assert service.turns("sales") == ["/newsletter"]


def test_history_is_erased_by_new_unsend_and_retention(service, line, user, model):
    service.start().ask(user, "first thing")
    regretted = service.say(user, "second thing")
    service.wait(regretted, "completed")
    assert "first thing" in str(model[-1])
    service.post(line.unsend(regretted))
    wait_for(lambda: not service.stored("second thing"))
    service.ask(user, "/new")
    service.ask(user, "third thing")
    assert "first thing" not in str(model[-1])
    service.stop()
    service.advance(91 * 86400)
    service.start()
    wait_for(lambda: not service.stored("third thing"))


def test_a_budget_stops_turns_until_the_next_day(service, line, user, model):
    service.employee(budget={"daily_cap_cents": 3})
    service.access({"admin_users": [user]})
    # Just after a quarter of an hour, midnight is not near in any time zone.
    service.step_clock(901 - service.now() % 900)
    service.start()
    assert [service.ask(user, "hi"), service.ask(user, "hi")] == ["noted"] * 2
    assert "today: 3,000 tokens, 4.00 cents" in service.ask(user, "/usage")
    service.wait(service.say(user, "hi"), "failed_before_dispatch", "budget_exceeded")
    line.wait(lambda: "budget" in line.texts(user)[-1])
    service.advance(86400)
    assert (service.ask(user, "hi"), len(model)) == ("noted", 3)


def test_a_sender_past_the_cap_waits_an_hour_and_others_do_not(service, line, user, model):
    service.switch(sender_turns_per_hour=2)
    service.start()
    service.ask(user, "hi"), service.ask(user, "hi")
    service.wait(service.say(user, "hi"), "failed_before_dispatch", "sender_rate_limited")
    assert service.ask(line.user(), "hi") == "noted"
    service.advance(3601)
    assert service.ask(user, "hi") == "noted"


def test_an_image_reaches_a_model_that_can_see(service, line, user, model):
    service.employee(model={"vision": True})
    service.start().wait(
        service.post(line.media(user, "image", b"picture", content_type="image/png")), "completed"
    )
    assert "data:image/png;base64,cGljdHVyZQ==" in str(model[0])


def test_an_attachment_waits_out_a_202_and_belongs_to_the_routed_employee(service, line, user):
    service.scripted("sales")
    service.access(bindings={user: "sales"})
    video = line.media(user, "video", b"moving", content_type="video/mp4", not_ready=1)
    service.start().wait(service.post(video), "completed")
    (saved,) = attachments(service, "sales")
    assert (saved.read_bytes(), saved.suffix, saved.stat().st_mode & 0o777) == (b"moving", ".mp4", 0o600)
    assert saved.name in service.turns("sales")[0]
    service.post(line.unsend(video))
    wait_for(lambda: not saved.exists())


def test_a_file_name_cannot_choose_the_path(service, line, user):
    service.scripted()
    service.start().wait(
        service.post(line.media(user, "file", b"x", fileName="../../agent.toml")), "completed"
    )
    assert [path.read_bytes() for path in attachments(service)] == [b"x"]


def test_a_linked_attachments_folder_is_not_followed(service, line, user):
    service.scripted()
    (elsewhere := service.folder / "elsewhere").mkdir()
    (service.home.agents / "assistant" / "attachments").symlink_to(elsewhere)
    event = service.start().post(line.media(user, "image", b"x"))
    service.wait(event, "completed", "attachment_unavailable")
    assert list(elsewhere.iterdir()) == []


def test_an_attachment_stops_at_the_limit(service, line, user):
    service.scripted()
    service.start().wait(service.post(line.media(user, "video", bytes(20 << 20))), "completed", None)
    service.wait(
        service.post(line.media(user, "video", bytes((20 << 20) + 1))), "completed", "attachment_too_large"
    )
    assert (len(attachments(service)), "20 MB" in line.texts(user)[-1]) == (1, True)


def test_a_missing_attachment_gets_a_notice_and_a_redirect_is_not_followed(service, line, user):
    service.scripted()
    line.fail("content", Fault(status=302, headers={"Location": f"{line.url}/v2/bot/info"}))
    service.start().wait(service.post(line.media(user, "image", b"x")), "completed", "attachment_unavailable")
    assert ([call.endpoint for call in line.calls], service.turns()) == (["content", "reply"], [])


def test_external_content_is_passed_as_a_link(service, line, user):
    service.scripted()
    provider = {"type": "external", "originalContentUrl": f"{line.url}/v2/bot/info"}
    service.start().wait(service.post(line.media(user, "image", b"", contentProvider=provider)), "completed")
    assert [call.endpoint for call in line.calls] == ["reply"]
    assert provider["originalContentUrl"] in service.turns()[0]


def test_a_set_of_photos_that_cannot_be_read_gets_one_notice(service, line, user):
    photos = [
        line.media(user, "image", b"x", imageSet={"id": "set", "index": n, "total": 3}) for n in (1, 2, 3)
    ]
    service.start().post(*photos)
    service.wait(photos[-1], "completed", "attachment_unreadable")
    assert len(line.sent) == 1


def test_attachments_expire_with_the_history(service, line, user):
    service.scripted()
    service.start().wait(
        service.post(line.media(user, "image", b"old"), line.media(user, "image", b"new")), "completed"
    )
    wait_for(lambda: len(line.sent) == 2)
    service.stop()
    old, new = sorted(attachments(service), key=lambda path: path.read_bytes(), reverse=True)
    os.utime(old, (service.now() - 91 * 86400,) * 2)
    service.start()
    wait_for(lambda: attachments(service) == [new])
