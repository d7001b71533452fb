"""What a stop and a lost lease must and must not leave behind."""

from tests.service import wait_for


def test_a_clean_stop_leaves_no_event_without_its_snapshot(service, line, user):
    service.start()
    # A file that has just been saved keeps the snapshot from being taken before the stop.
    service.write("access.toml", "[global]\nmention_only = false", settled=False)
    event = service.say(user, "hi")
    service.stop()
    service.advance(600)
    service.start().wait(event, "completed")
    assert line.texts(user) == ["hi"]


def test_a_worker_that_has_lost_its_event_publishes_no_file(service, line, user):
    service.scripted()
    script = "sh:echo x > a.txt; until [ -e gate-go ]; do sleep 0.02; done; echo 📎DELIVER:a.txt"
    event = service.start().say(user, script)
    wait_for(service.turns)
    service.sql("UPDATE ingress_events SET lease_until = 0")
    service.wait(event, "uncertain", "lease_expired")
    service.open_gate("go")
    wait_for(lambda: service.logged("lease_lost"))
    assert service.sql("SELECT * FROM ingress_files") == []
