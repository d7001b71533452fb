"""What was erased is off the disk once the service has stopped, or else once it has started again."""

import apsw

from ingress.conversations.history import History
from tests.history import exchange
from tests.service import wait_for


def unsend_a_remembered_message(service, line, user):
    event = service.say(user, "my secret")
    service.wait(event, "completed")
    message_id = event["message"]["id"]
    with History(service.home) as history:
        history.record("chat", "assistant", exchange("my secret", "noted", message_id))
    service.post(line.event("unsend", user, unsend={"messageId": message_id}))


def test_a_stop_just_after_an_answer_leaves_no_text_or_token(service, user):
    service.start()
    service.wait(event := service.say(user, "my secret"), "completed")
    service.stop()
    assert not service.stored("my secret") and not service.stored(event["replyToken"])


def test_a_stop_finishes_a_pending_unsend(service, line, user):
    service.start()
    unsend_a_remembered_message(service, line, user)
    service.stop()
    assert not service.stored("my secret")
    assert service.sql("SELECT erased FROM ingress_unsent") == [{"erased": 1}]


def test_the_start_after_a_crash_finishes_it(service, line, user):
    service.start()
    unsend_a_remembered_message(service, line, user)
    service.kill()
    service.start()
    wait_for(lambda: not service.stored("my secret"))


def test_a_checkpoint_that_fails_at_the_stop_is_logged(service, user):
    service.start()
    reader = apsw.Connection(str(service.home.inbox))
    reader.set_busy_timeout(5000)
    reader.execute("BEGIN; SELECT count(*) FROM ingress_events").fetchall()
    service.ask(user, "hi")
    service.stop()
    reader.close()
    assert "database=channel_ingress.db" in service.logged("checkpoint_failed")[0]
