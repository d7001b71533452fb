import logging

from ingress.platform import journal, log


def test_a_librarys_arguments_are_kept_only_if_they_are_numbers_or_signals(capfd):
    for arguments in ((7, "SIGILL"), (7, "a user's words")):
        log.Handler().emit(logging.makeLogRecord({"msg": "Worker %s was sent %s", "args": arguments}))
    first, second = capfd.readouterr().err.splitlines()
    assert first.endswith('"Worker 7 was sent SIGILL"') and second.endswith('"Worker %s was sent %s"')


def test_a_value_cannot_add_a_line_or_a_journal_field(capfd):
    record = ("warning", "settings_problem", {"cause": "x\nPRIORITY=0 \udcff", "absent": None})
    log.emit([record])
    assert capfd.readouterr().err.count("\n") == 1
    assert journal.named_fields(*record[1:]) == 'EVENT=settings_problem\nCAUSE="x\\nPRIORITY=0 ?"\n'


def test_an_inherited_variable_does_not_send_a_terminals_lines_to_the_journal(monkeypatch):
    monkeypatch.setenv("JOURNAL_STREAM", "1:1")
    assert not journal.owns_stderr()


def test_an_alert_is_in_the_story_of_each_event_that_it_names():
    fields = journal.named_fields("channel_ingress_uncertain", {"ingress_ids": "a1,b2"})
    assert fields.endswith("INGRESS_ID=a1\nINGRESS_ID=b2\n")
