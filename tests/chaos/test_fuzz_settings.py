"""Settings, the environment, time ranges and forwarded envelopes, on input that nobody thought of."""

import json
import math
import os
from contextlib import suppress
from decimal import Decimal
from unittest import mock
from urllib.parse import urlsplit

import pytest
import tomlkit
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ingress.config import environment as variables
from ingress.config import service_file
from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.line import outgoing_webhook
from ingress.line.webhook import parse_envelope
from ingress.operations import filters
from ingress.platform.errors import Refused
from ingress.platform.transport import environment
from ingress.platform.transport.errors import NotSent
from tests.chaos.test_fuzz import changed
from tests.chaos.test_fuzz_runtimes import made_of, thorough


@pytest.fixture
def inbox(service):
    with Inbox(service.home, read_only=True) as inbox:
        yield inbox


TIMES = made_of(
    *("2026-03-01", "0001-01-01", "9999-12-31", "T", " ", "23:59", "24:00", ":60", "Z", "+23:59", "-23:59"),
    *("999999999", "1", ".5", "w", "m", "-", "٣", "\0", "\ud800", "W09"),
    max_size=4,
)


@thorough
@given(*[TIMES | st.floats() | st.integers() | st.booleans() | st.none() | st.just([])] * 2)
def test_a_time_range_is_refused_or_can_be_put_in_a_query(service, inbox, since, until):
    with suppress(Refused):
        period = filters.period(inbox, Settings(service.home), since, until, None)
        assert inbox.db.execute("SELECT ? < ?", (period.since, period.until)).get == 1


addresses = made_of(
    *("http://", "https://", "socks5://", "user:p%40ss@", "proxy.invalid", "[", "]", "::1", ":", "3128"),
    *("99999", "/", "/33", "10.0.0.0", ",", ".", "*", " ", "代理", "(", "\n"),
    max_size=5,
)


@thorough
@given(addresses, addresses, st.sampled_from(("https://far.invalid/", "https://127.0.0.1:1/")))
def test_a_proxy_from_the_environment_is_usable_or_refused_by_name(proxy, exceptions, url):
    with mock.patch.dict(os.environ, {"HTTPS_PROXY": proxy, "NO_PROXY": exceptions}, clear=True):
        try:
            chosen = environment.proxy_for(url)
        except NotSent as error:
            assert "HTTPS_PROXY" in str(error) and "p%40ss" not in str(error)
            return
    if chosen:
        parts = urlsplit(chosen)
        assert "far" in url and parts.hostname and 0 <= (parts.port or 0) < 65536


CONFIG_KEYS = (
    *("general", "general.timezone", "general.default_language", "gateway.port", "gateway.proxy_port"),
    *("channels", "channels.line", "channels.line.accounts", "channels.line.copies", "channels.line_api_url"),
    *("channels.line_channel_id", "channels.line_chanel_secret", "channel_ingress.keep_payload_days"),
    *("channel_ingress.unblock_after_seconds", "channel_ingress.line_enabled", "edge", "edge.database"),
)
EMPLOYEE_KEYS = (
    *("agent.language", "agent.preset", "runtime", "runtime.provider", "runtime.url", "runtime.headers"),
    *("runtime.fallbacks", "runtime.gather_seconds", "runtime.max_concurrent", "transcription.url"),
    *(
        "messages",
        "messages.welcome",
        "messages.file_ready",
        "proactive.notify_url",
        "budget.daily_cap_cents",
    ),
)
words = st.sampled_from(
    (
        *("name", "url", "headers", "events", "accounts", "channel_secret", "channel_token", "openai_compat"),
        *("", " ", "\0", "../..", "Asia", "x" * 300, "{name", "{0}", "http://[", "http://127.0.0.1:1"),
        *("http://127.0.0.1:99999", "secret://file/", "secret://file/\0", "secret://env/\0", "secret://x"),
    )
)
toml_values = st.recursive(
    words | st.booleans() | st.sampled_from((-1, 0, 1, 2**63 - 1, 0.5, math.inf, math.nan)),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)


@thorough
@given(st.dictionaries(st.sampled_from(CONFIG_KEYS), toml_values, min_size=1, max_size=2))
def test_any_config_is_read_or_refused_without_quoting_a_credential(service, changes):
    config = {"channels": {"line_channel_token": "PRIVATE", "line_channel_secret": "PRIVATE"}}
    service.write(service_file.NAME, tomlkit.dumps(changed(config, changes)))
    view = Settings(service.home).latest()
    for read in (lambda: view.intake, lambda: view.accounts.usable, lambda: view.config.general.zone):
        try:
            read()
        except Unreadable as error:
            assert "PRIVATE" not in str(error)


@thorough
@given(st.dictionaries(st.sampled_from(EMPLOYEE_KEYS), toml_values, min_size=1, max_size=2))
def test_any_employee_is_read_or_refused_without_quoting_its_key(service, changes):
    service.write(
        "agents/ann/agent.toml", tomlkit.dumps(changed({"runtime": {"api_key": "PRIVATE"}}, changes))
    )
    try:
        assert Settings(service.home).latest().employee("ann").id == "ann"
    except Unreadable as error:
        assert "PRIVATE" not in str(error)


NAMES = [
    *(variables.CONFIG + key.replace(".", "__").upper() for key in CONFIG_KEYS),
    *(variables.AGENT + key.replace(".", "__").upper() for key in EMPLOYEE_KEYS),
]
endings = made_of(
    "__0", "__1", "__٣", "__", "__URL", "__NAME", "__HEADERS", "__X_KEY", "__EVENTS", max_size=3
)
texts = made_of(
    "PRIVATE", "1", "true", "[", "]", '"', "{", "}", "url=", "\n", "nan", " ", "\udcff", max_size=4
)


@settings(max_examples=600)
@given(
    st.dictionaries(st.builds(str.__add__, st.sampled_from(NAMES), endings), texts, min_size=1, max_size=2)
)
def test_any_variable_is_read_or_refused_by_its_name(given_variables):
    for prefix in (variables.CONFIG, variables.AGENT):
        try:
            table = variables.overlay({}, given_variables, prefix)
        except Unreadable as error:
            assert str(error).partition(": ")[0] in given_variables
        else:
            # A byte that is not UTF-8 could not be put in any request, digest or page.
            json.dumps(table, ensure_ascii=False).encode()


def test_a_variable_reaches_into_a_table_that_may_be_left_out():
    given_variables = {f"{variables.AGENT}HANDOVER__MINUTES": "5"}
    assert variables.overlay({}, given_variables, variables.AGENT) == {"handover": {"minutes": 5}}


numbers = st.from_regex(r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][-+]?[0-9]{1,2})?", fullmatch=True)
json_texts = st.recursive(
    numbers | st.text(max_size=4).map(json.dumps) | st.sampled_from(("null", "true")),
    lambda inner: inner.map("[ {} ]".format) | inner.map('{{"a":\n{}}}'.format),
    max_leaves=3,
)


@settings(max_examples=200)
@given(json_texts, json_texts, st.booleans())
@example('""', "8.000000000000001", False)
def test_a_bot_gets_every_field_and_number_as_it_was_received(in_event, in_envelope, again):
    event = f'{{"webhookEventId":"1","deliveryContext":{{"isRedelivery":true}},"new":{in_event}}}'
    body = f'{{"destination":"U1","events":[{event}],"new":{in_envelope}}}'
    destination, [(received, *_)] = parse_envelope(body.encode())
    sent = outgoing_webhook.build("http://127.0.0.1:1", "secret", destination, received, redelivery=again)
    assert json.loads(sent.body, parse_float=Decimal) == json.loads(body, parse_float=Decimal)
