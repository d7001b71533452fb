"""Every code is explained, in both languages and in the docs."""

import ast
import re
from itertools import pairwise
from string import Formatter

from ingress.inbox import states
from ingress.operations import feed
from ingress.operations.reasons import REASONS, STATES
from tests.service import ROOT


def codes_in_the_source():
    """The literal that follows a state among a call's arguments, or is given to Withheld."""
    for package in ("ingress", "workers", "gateway", "supervisor"):
        for file in (ROOT / package).rglob("*.py"):
            for call in (
                node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Call)
            ):
                name = ast.unparse(call.func).rpartition(".")[2]
                values = [
                    getattr(one, "value", None) if isinstance(one, ast.Constant) else None
                    for one in call.args
                ]
                if name == "Withheld":
                    yield from values
                elif name in ("move", "Outcome"):
                    yield from (code for state, code in pairwise(values) if state in STATES)


def test_every_state_and_reason_in_the_source_is_explained():
    found = {*filter(None, codes_in_the_source()), *states.RETRYABLE, *states.LATE, *states.EXPECTED}
    assert len(found) > 20 and found - REASONS.keys() == set()
    assert tuple(STATES) == states.STATUSES


def test_the_runbook_has_every_state_and_reason():
    runbook = (ROOT / "docs/runbook.md").read_text()
    rows = "".join(re.findall(r"^\|([^|]+)\|", runbook, re.MULTILINE))
    assert [code for code in (*STATES, *REASONS) if f"`{code}`" not in rows] == []


def test_the_alerts_page_has_every_type_and_cause():
    page = (ROOT / "docs/alerts.md").read_text()
    assert [code for code in (*feed.HEADLINES, *feed.CAUSES) if f"`{code}`" not in page] == []


def test_both_languages_give_the_same_facts():
    for phrase in (*feed.HEADLINES.values(), *feed.CAUSES.values()):
        zh, en = (
            {name for _, name, _, _ in Formatter().parse(text) if name}
            for text in map(phrase.template, ("zh-TW", "en"))
        )
        assert zh == en


def test_entries_that_others_write_have_summaries():
    assert "[bad_signature]" in feed.summary("zh-TW", "relay_line_rejected", {"outcome": "bad_signature"})
    said = feed.summary("en", "channel_ingress_pickup_expired", {"count": 2, "ingress_ids": ["a", "b"]})
    assert said == "2 saved answer(s) erased, uncollected after 24 hours. Events: a, b."
