"""`doctor` looks inside the stored values, which SQLite's own check does not."""

import pytest


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE ingress_payload SET event = CAST('{\"type\"' AS BLOB)",
        "UPDATE ingress_payload SET merged = CAST('[1]' AS BLOB)",
        "INSERT INTO ingress_answers (seq, run_id, content, reply_token, sent, tries)"
        " SELECT seq, 'run', x'7bff', '', 0, 0 FROM ingress_events",
    ],
    ids=["payload", "merged", "answer"],
)
def test_text_that_cannot_be_parsed_is_a_problem(service, user, damage):
    service.switch(line_paused=True)
    service.start()
    event = service.say(user, "hi")
    service.stop()
    service.sql(damage)
    (found,) = [one for one in service.json("doctor")["findings"] if one["check"] == "database"]
    assert found["level"] == "problem" and service.id_of(event)[:12] in found["message"]
