"""What each kind of notify_url receives. Every receiver is a server on loopback."""

import email
import email.policy
import socketserver
import threading

import pytest

from ingress.operations import notify
from ingress.platform.errors import Refused

TEXT = "2 LINE event(s) uncertain [worker_lost].\n請查看 <dashboard>"


@pytest.fixture
def tell(service, settings):
    def to(url, text=TEXT):
        service.employee(proactive={"notify_channel": "webhook", "notify_url": url})
        notify.channel(settings)(text)

    return to


@pytest.mark.parametrize(
    "path", ["/services/T0/B0/x", "/v1/spaces/AAA/messages?key=k&token=t", "/api/webhooks/1/x/slack"]
)
def test_slack_and_google_chat_get_text_and_no_other_field(pager, tell, path):
    tell(pager.origin + path)
    assert pager.bodies == [{"text": TEXT}]


@pytest.mark.parametrize("path", ["/api/webhooks/123/a-B_c", "/api/v10/webhooks/123/abc?thread_id=7"])
def test_discord_gets_content_within_its_limit(pager, tell, path):
    tell(pager.origin + path)
    tell(pager.origin + path, "x" * 3000)
    assert [body["content"] for body in pager.bodies] == [TEXT, "x" * 2000]


@pytest.mark.parametrize("prefix", ["", "/powerautomate/automations/direct"])
def test_a_teams_workflow_gets_an_adaptive_card(pager, tell, prefix):
    tell(f"{pager.origin}{prefix}/workflows/0a1b/triggers/manual/paths/invoke?api-version=1&sig=s")
    (attachment,) = pager.bodies[0]["attachments"]
    assert pager.bodies[0]["type"] == "message"
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert [block["text"] for block in attachment["content"]["body"]] == TEXT.splitlines()


def test_mail_arrives(tell):
    received = []

    class Smtp(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for command in self.rfile:
                if command.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    received.append(b"".join(iter(self.rfile.readline, b".\r\n")))
                self.wfile.write(b"250 ok\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        tell(f"mailto://127.0.0.1:{server.server_address[1]}?from=bot@example.com&to=owner@example.com")
    mail = email.message_from_bytes(received[0], policy=email.policy.default)
    assert (mail["To"], mail["Subject"]) == ("owner@example.com", "DuDuClaw")
    assert all(part in mail.get_body(("plain",)).get_content() for part in ("[worker_lost]", "請查看"))


def test_a_failure_names_its_cause_and_never_the_address(pager, tell, capfd):
    pager.status = 503
    for url, cause in (
        (pager.url.replace("http", "json"), "HTTP 503"),
        ("htps://secret-path", "not an address"),
    ):
        with pytest.raises(Refused, match=cause) as raised:
            tell(url)
        assert "secret-path" not in str(raised.value) + "".join(capfd.readouterr())


def test_an_address_is_checked_without_sending(service, settings, pager):
    service.employee(proactive={"notify_url": pager.url.replace("http", "json")})
    assert notify.channel(settings, verify=True) and pager.bodies == []
    service.employee(proactive={"notify_url": "htps://example.invalid/x"})
    with pytest.raises(Refused, match="not an address"):
        notify.channel(settings, verify=True)
