"""What we parse ourselves, on input that nobody thought of."""

import json

import orjson
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ingress.config.calls import Names, mention_span
from ingress.line.webhook import parse_envelope
from ingress.platform.errors import Refused
from ingress.routing import intent
from simulator.line.records import answer
from simulator.line.server import Server
from tests.service import wait_for

UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
WORDS = (
    *("text", "message", "postback", "unsend", "image", "file", "location", "sticker", "standby", "group"),
    *("external", "unsent", "@assistant", "＠", "/pair", "/new", "/help x", "!STOP", "", " ", "\0", "😀"),
    *(f"approve {UUID}", f"answer {UUID} x", intent.PICKUP_DATA, intent.decision_data(UUID, approve=True)),
)
FIELDS = (
    *("type", "mode", "timestamp", "replyToken", "source", "source.userId", "source.groupId"),
    *("source.roomId", "deliveryContext", "deliveryContext.isRedelivery", "postback", "postback.data"),
    *("unsend", "unsend.messageId", "message", "message.type", "message.id", "message.text"),
    *("message.mention", "message.mention.mentionees", "message.quotedMessageId", "message.fileName"),
    *("message.fileSize", "message.contentProvider", "message.imageSet", "message.imageSet.id"),
    *("message.title", "message.latitude"),
)
numbers = (
    st.integers(-3, 12) | st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False, allow_infinity=False)
)
scalars = st.sampled_from(WORDS) | st.none() | st.booleans() | numbers | st.text(max_size=8)
mentions = st.lists(st.fixed_dictionaries({"index": scalars, "length": numbers, "isSelf": st.booleans()}))
values = mentions | st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(WORDS), inner), max_leaves=4
)
changes = st.dictionaries(st.sampled_from(FIELDS), values, max_size=4)


def changed(event, changes):
    for path, value in changes.items():
        *parents, name = path.split(".")
        table = event
        for parent in parents:
            table[parent] = dict(table[parent]) if isinstance(table.get(parent), dict) else {}
            table = table[parent]
        table[name] = value
    return event


def envelope(*events):
    return json.dumps({"destination": "U1", "events": events}).encode()


# Envelopes


@given(st.lists(st.tuples(st.integers(0, 120), st.integers(0, 4), st.binary(max_size=4)), max_size=3))
@example([(109, 2, b"")])
def test_a_damaged_envelope_is_refused_or_read_as_another_parser_reads_it(damage):
    body = bytearray(envelope({"webhookEventId": "1", "type": "message", "message": {"text": "a\\你😀"}}))
    for at, length, junk in damage:
        body[at : at + length] = junk
    try:
        destination, events = parse_envelope(bytes(body))
    except Refused:
        return
    expected = json.loads(body)
    assert destination == expected["destination"]
    assert [event.fields.keys() for event, _ in events] == [event.keys() for event in expected["events"]]
    assert all(orjson.loads(stored) == event.fields for event, stored in events)


@given(st.lists(st.sampled_from(["\\", "u", "d83d", "\ud83d", "\ude00", "😀", '"', "\n", "你"])).map("".join))
def test_text_survives_whole_but_for_halves_of_characters(text):
    [(event, _)] = parse_envelope(envelope({"webhookEventId": "1", "message": {"text": text}}))[1]
    assert event.message["text"] == text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


@pytest.mark.parametrize("provider", ["echo", "webhook"])
def test_no_odd_event_trips_the_service_or_holds_up_its_chat(service, line, provider):
    """The `service` fixture also fails on any error in the log, and on any body that LINE's SDK refuses."""
    bot = Server(lambda *_: answer(200, {}))
    service.employee(runtime={"provider": provider, "url": f"http://127.0.0.1:{bot.server_address[1]}"})
    service.switch(line_worker_slots=16)
    service.start()
    builders = (
        lambda user: line.text(user, "hello"),
        lambda user: line.text(user, "@assistant hello", line.group(user)),
        lambda user: line.media(user, "image", b"jpeg"),
        lambda user: line.media(user, "file", b"pdf"),
        lambda user: line.postback(user, "data"),
        lambda user: line.unsend(line.text(user, "oops")),
        lambda user: line.event("message", user, message={"type": "location", "id": "1"}),
    )

    @settings(max_examples=25)
    @given(st.lists(st.tuples(st.sampled_from(builders), changes), min_size=8, max_size=8))
    def fuzz(recipes):
        user = line.user()
        events = [changed(build(user), some) for build, some in recipes]
        service.post(*events)
        wait_for(lambda: not service.sql("SELECT 1 FROM ingress_events WHERE running OR status = 'ready'"))
        assert not {service.row(event)["status"] for event in events} & {"uncertain", "quarantined"}

    try:
        fuzz()
    finally:
        bot.stop()


# @ calls

NAMES = {"ann": ["ann", "小安"], "anna": ["anna", "Anna Lee", "小安安"], "gross": ["gross", "Straße"]}
pieces = st.sampled_from(
    ["@", "＠", "ann", "A", "NNA", " Lee", "小安", "安", "Straße", ".com", " ", "😀", "-"]
)
chatter = st.lists(pieces | st.text(max_size=2)).map("".join)


@given(chatter, mentions)
def test_a_call_is_always_an_at_sign_and_a_whole_name_outside_any_mention_of_a_person(text, people):
    for call in Names(NAMES).calls(text, people):
        name = text[call.start + 1 : call.end].casefold()
        assert text[call.start] in "@＠"
        assert all(name in map(str.casefold, NAMES[one]) for one in call.employee_ids)
        assert not any(call.start in mention_span(text, one) for one in people if not one["isSelf"])


@given(
    chatter, st.sampled_from([(one, name) for one in NAMES for name in NAMES[one]]), st.sampled_from("@＠")
)
def test_a_call_that_stands_apart_is_found_in_any_letter_case(before, called, at):
    employee_id, name = called
    for spelt in (name, name.lower(), name.upper()):
        calls = Names(NAMES).calls(f"{before} {at}{spelt}，hello")
        assert [(call.employee_ids, call.start) for call in calls][-1:] == [([employee_id], len(before) + 1)]


@given(st.from_regex(r"[a-z0-9._+-]{1,8}", fullmatch=True), st.sampled_from(["ann", "anna", "小安"]))
def test_an_email_address_calls_nobody(local, host):
    assert not list(Names(NAMES).calls(f"write to {local}@{host}.com or 王@{host}.tw"))


@given(st.text(), st.text(min_size=1), st.text())
def test_a_mention_is_counted_in_utf16(before, name, after):
    index, length = (len(text.encode("utf-16-le")) // 2 for text in (before, name))
    span = mention_span(before + name + after, {"index": index, "length": length})
    assert (span.start, span.stop) == (len(before), len(before + name))


# Decisions

verbs = st.sampled_from(
    ["approve", "APPROVE", "確認", "deny", "取消", "answer", "回答", "anſwer", "ok", "not", ""]
)
gaps = st.sampled_from(["", " ", "\u3000", "\n", ":", "-", "0"]) | st.text(max_size=2)


@example(" ", "approve", " ", UUID, ", but only if it is free")
@given(gaps, verbs, gaps, st.sampled_from([UUID, UUID.upper(), UUID[:-1], UUID[1:]]), gaps)
def test_only_the_word_and_the_whole_id_and_nothing_else_is_consent(before, verb, gap, request_id, after):
    text = before + verb + gap + request_id + after
    found = intent.of_text(text)
    if found.kind == "decision":
        assert found.request_id in text.lower() and len(found.request_id) == len(UUID)
    said = "".join(text.lower().split()).rstrip(":：")
    if (found.kind, found.name) == ("decision", "approved"):
        assert said in (f"approve{found.request_id}", f"確認{found.request_id}")
    elif said in (f"approve{UUID}", f"確認{UUID}"):
        assert not (after.strip() == "" and request_id.lower() == UUID and verb), found


@given(st.text().filter(str.strip))
def test_an_answer_to_a_question_keeps_its_words(words):
    found = intent.of_text(f"answer {UUID} x{words}")
    assert (found.kind, found.name, found.argument) == ("decision", "answered", f"x{words}".strip())


@given(st.booleans(), gaps, gaps)
def test_a_tap_decides_only_with_exactly_our_data(approve, before, after):
    data = before + intent.decision_data(UUID, approve=approve) + after
    body = envelope(
        {"webhookEventId": "1", "type": "postback", "source": {"userId": "U1"}, "postback": {"data": data}}
    )
    found = intent.of(parse_envelope(body)[1][0][0])
    wanted = ("text", "") if before or after else ("decision", "approved" if approve else "denied")
    assert (found.kind, found.name) == wanted
