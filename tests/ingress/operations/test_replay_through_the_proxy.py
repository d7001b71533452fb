"""A replay of a bot that replies through us, and a restore in the middle of one."""

from tests import dashboard
from tests.ingress.operations.test_replay import CONSENT, bot, finished  # noqa: F401 (a fixture)
from tests.workers.test_forwarding import reply


def test_replies_arrive_by_push_and_a_restore_cancels_the_replay(service, line, user, bot):  # noqa: F811
    statuses, version = [], "old"

    def answer(events):
        for event in events:
            said = {"type": "text", "text": f"{version} {event['message']['text']}"}
            statuses.append(reply(service, event, said).status_code)
        return 200

    bot.respond = answer
    service.switch(line_workers=1, line_late_reply="button")
    admin = dashboard.admin(service.start())
    sent = [service.say(user, text) for text in "ab"]
    service.wait(sent[-1], "completed")

    # The tokens are spent. The first replay is within their minute, and the second long after it.
    for version, seconds in (("soon", 0), ("later", 7200)):  # noqa: B007 (the bot reads it)
        service.advance(seconds)
        admin.rpc("channel_ingress.replay", since="1d", **CONSENT)
        assert finished(admin)["results"] == {"completed": 2}
    assert line.texts(user) == ["old a", "old b", "soon a", "soon b", "later a", "later b"]
    assert [one.via for one in line.sent] == ["reply"] * 2 + ["push"] * 4 and statuses == [200] * 6

    bot.respond = lambda events: 503
    admin.rpc("channel_ingress.replay", since="1d", **CONSENT)
    service.wait(sent[0], "ready", "runtime_unavailable")
    archive = service.json("export", "--out", service.folder / "backup.tar.gz")["path"]
    service.kill()
    assert service.cli("restore", archive).returncode == 0
    bot.respond = answer
    service.start().wait(service.say(line.user(), "c"), "completed")
    newest = "SELECT status FROM ingress_replays ORDER BY created_at DESC LIMIT 1"
    assert service.sql(newest) == [{"status": "cancelled"}]
    assert [service.row(event)["reason"] for event in sent] == ["restored_from_backup", None]
    assert len(line.texts(user)) == 6
