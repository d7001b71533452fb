"""What a customer hears of an attachment that cannot be used, and how its event ends."""

from simulator.line import Fault
from tests.ingress.delivery.test_sender import RATE_LIMITED
from tests.ingress.delivery.test_waiting import notices


def old_photo(line, user, age):
    return line.event("message", user, None, age, message=line.media(user, "image", b"picture")["message"])


def test_a_notice_that_is_sent_by_a_later_attempt_keeps_its_reason(service, line, user):
    line.fail("reply", RATE_LIMITED)
    photo = service.start().post(line.media(user, "image", b"picture"))
    row = service.wait(photo, "completed")
    assert (row["reason"], row["attempt"], len(line.texts(user))) == ("attachment_unreadable", 2, 1)


def test_a_notice_that_is_picked_up_keeps_its_reason(service, line, user):
    line.quota = 0
    photo = service.start().post(old_photo(line, user, 70))
    service.wait(photo, "undelivered", "push_quota_exceeded")
    service.ask(user, "hi")
    assert service.wait(photo, "completed")["reason"] == "attachment_unreadable"


def test_a_customer_is_told_to_wait_while_a_file_cannot_be_fetched(service, line, user):
    service.scripted()
    line.fail("content", Fault(status=500), times=None)
    service.start().post(old_photo(line, user, 52))
    line.wait(lambda: notices(line, user))
