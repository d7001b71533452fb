"""Voice notes, while the transcription server does not work."""

import pytest

from tests.service import wait_for
from tests.workers.runtimes.turns import completion, serving

ALERTS = "SELECT metadata FROM ingress_activity WHERE type = 'channel_ingress_transcription'"
HEARD = 200, {}, {"text": "two loaves"}


@pytest.fixture
def server(service):
    def respond(request):
        return completion(str(request.json["messages"][-1])) if request.json else server.transcription

    with serving(respond) as server:
        service.switch(line_workers=1)
        service.employee(
            runtime={"provider": "openai_compat", "url": server.url}, transcription={"url": server.url}
        )
        yield server


def voice_note(service):
    return service.post(service.line.media(user := service.line.user(), "audio", b"sound")), user


def fail_again(service, event, times):
    """Skip the pauses between tries, until the event has failed this often."""
    for failures in range(1, times + 1):
        row = wait_for(lambda least=failures: (row := service.row(event))["failures"] >= least and row)
        if failures < times:
            service.advance(max(0, (row["retry_at"] or 0) - service.now()))


def test_a_short_outage_is_waited_out_and_a_long_one_is_reported(service, line, server):
    service.start()
    server.transcription = 503, {}, {}
    note, user = voice_note(service)
    fail_again(service, note, 5)
    server.transcription = HEARD
    service.advance(16)
    service.wait(note, "completed", None)
    assert "two loaves" in line.texts(user)[0]

    server.transcription = 200, {}, {"text": " "}
    service.wait(voice_note(service)[0], "completed", "attachment_unreadable")
    assert not service.sql(ALERTS)

    server.transcription = 503, {}, {}
    note, user = voice_note(service)
    fail_again(service, note, 3)
    service.advance(200)
    service.wait(note, "completed", "attachment_unreadable")
    assert "write it as text" in line.texts(user)[0]
    assert ["HTTP 503" in alert["metadata"] for alert in service.sql(ALERTS)] == [True]

    # Waiting does not bring credit, and one alert covers many voice notes.
    server.transcription = 429, {}, {"error": {"code": "insufficient_quota"}}
    for _ in range(2):
        assert service.wait(voice_note(service)[0], "completed")["attempt"] == 1
    assert ["no_credit" in alert["metadata"] for alert in service.sql(ALERTS)] == [False, True]


def test_doctor_asks_the_server(service, server):
    def levels():
        return [one["level"] for one in service.json("doctor")["findings"] if one["check"] == "transcription"]

    server.transcription = 200, {}, {"text": ""}
    assert levels() == ["ok"]
    server.transcription = 401, {}, {}
    assert levels() == ["problem"]
