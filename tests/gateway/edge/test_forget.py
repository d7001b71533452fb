"""`forget` on a host reaches the edge, whether or not the host has taken the person's events."""

from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.operations import forget
from ingress.platform.digests import chat_id, mask
from tests import dashboard
from tests.service import wait_for

OF_SENDER = "SELECT 1 FROM duduclaw.events WHERE sender = %s"


def test_nothing_of_the_person_stays_at_the_edge_or_runs_later(site, line):
    edge, host, (person, absent, other) = site.edge().start(), site.host(), (line.user() for _ in range(3))
    untaken = edge.say(absent, "never taken")
    with Inbox(host.home) as inbox:
        settings = Settings(host.home)
        host.cable.cut()
        result = forget.run(inbox, settings, "admin", mask(absent), "asked")
        assert not result["finished"] and result["not_reached"][0]["kind"] == "edge"
        assert site.holds("never taken")
        host.cable.mend()
        assert forget.run(inbox, settings, "admin", mask(absent), "asked")["finished"]
    assert not site.holds("never taken") and not site.holds(absent)

    admin = dashboard.admin(host.start())
    assert host.wait(untaken, "closed")["reason"] == "forgotten"
    assert not host.sql("SELECT 1 FROM ingress_events WHERE chat = ?", chat_id(line.destination, absent))

    answered = edge.say(person, "answered")
    wait_for(lambda: site.status(answered) == "finished")
    # So `forget` has to search only the unfinished events, during which the edges accept nothing.
    assert not site.sql(OF_SENDER, mask(person))
    running, theirs = edge.say(person, "hold:a"), edge.say(other, "hold:b")
    wait_for(lambda: len(host.turns()) == 3)
    host.wait(waiting := edge.say(person, "behind it"), "ready")

    assert admin.rpc("conversations.forget", user=person, note="asked")["finished"]

    assert not site.holds(person) and not site.sql(OF_SENDER, mask(person)) and site.holds("hold:b")
    wait_for(lambda: site.status(running) == site.status(waiting) == "finished")
    edge.post(line.redelivered(waiting))
    host.open_gate("a"), host.open_gate("b")
    wait_for(lambda: site.status(theirs) == "finished")
    assert not site.holds(person) and sorted(host.turns()) == ["answered", "hold:a", "hold:b"]
    assert line.texts(person) == ["re: answered"] and line.texts(absent) == []
