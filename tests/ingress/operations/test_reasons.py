"""Every alert is explained, in both languages and in the docs."""

from string import Formatter

from ingress.operations import feed
from tests.service import ROOT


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
