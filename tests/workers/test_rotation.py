"""Rotating credentials in front of a bot that has not caught up, or is ahead."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import requests

from ingress.line.signature import verify


@pytest.fixture
def bot(service, line):
    """It verifies with `secret`, and replies through the service with `token`."""
    state = SimpleNamespace(secret=line.secret, token=line.token, handled=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            signed = verify(state.secret, body, self.headers["X-Line-Signature"])
            for event in json.loads(body)["events"] if signed else ():
                state.handled.append(text := event["message"]["text"])
                reply = {"replyToken": event["replyToken"], "messages": [{"type": "text", "text": text}]}
                with requests.Session() as http:
                    http.trust_env, http.headers["Authorization"] = False, f"Bearer {state.token}"
                    http.post(f"{service.admin_url}/v2/bot/message/reply", json=reply, timeout=30)
            self.send_response(200 if signed else 400)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        service.employee(runtime={"provider": "webhook", "url": f"http://127.0.0.1:{server.server_port}/"})
        service.switch(line_paused=True)
        yield state
        server.shutdown()


def test_one_edit_replaces_the_token_while_the_bot_keeps_the_old_one(service, line, user, bot):
    service.start().wait_for_snapshot(service.say(user, "before"))
    new = line.reissue()
    line.revoke(line.token)
    service.configure(channels={"line_channel_token": new.token}, channel_ingress={"line_paused": False})
    service.wait(service.say(user, "after"), "completed")
    assert [(sent.texts, sent.account) for sent in line.sent] == [(["before"], new), (["after"], new)]
    headers = {"Authorization": f"Bearer {line.token}"}
    assert service.http.get(f"{service.admin_url}/v2/bot/info", headers=headers).status_code == 401


@pytest.mark.parametrize("bot_has", ["the old secret", "the new secret"])
def test_a_bot_with_either_secret_is_answered_while_both_are_listed(service, line, user, bot, bot_has):
    service.start().wait_for_snapshot(service.say(user, "before"))
    new = line.reissue(secret="the new secret")
    if bot_has == new.secret:
        bot.secret = new.secret
    old = {"name": "old", "channel_token": line.token, "channel_secret": line.secret}
    service.configure(
        channels={
            "line_channel_token": new.token,
            "line_channel_secret": new.secret,
            "line": {"accounts": [old]},
        },
        channel_ingress={"line_paused": False},
    )
    service.wait(service.post(line.text(user, "after"), account=new), "completed")
    assert line.texts(user) == bot.handled == ["before", "after"]
