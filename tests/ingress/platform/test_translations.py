"""Every text has its translations. `make translations` adds missing entries and drops unused ones."""

import re
from string import Formatter
from typing import get_args

import pytest

from ingress.platform.translations import ChatLanguage, ChatText, OperatorText, catalogue_path, load_catalogue
from tests.catalogues import CATALOGUES, render, texts_in_python, texts_in_template, texts_in_use

each_catalogue = pytest.mark.parametrize(("domain", "language"), CATALOGUES)


def placeholders(text):
    """Python's are named and may move. A template's, such as %d, must keep their order."""
    named = {
        (name, spec, conversion) for _, name, spec, conversion in Formatter().parse(text) if name is not None
    }
    return named, re.findall(r"%[sd]", text)


@each_catalogue
def test_no_translation_is_missing(domain, language):
    assert texts_in_use(domain) - load_catalogue(domain, language).keys() == set()


@each_catalogue
def test_no_translation_is_unused(domain, language):
    assert load_catalogue(domain, language).keys() - texts_in_use(domain) == set()


@each_catalogue
def test_a_translation_has_the_placeholders_of_its_english(domain, language):
    for (_, english), translation in load_catalogue(domain, language).items():
        assert placeholders(translation) == placeholders(english), english


@each_catalogue
def test_a_catalogue_is_sorted_and_has_no_repeated_entry(domain, language):
    expected = render(domain, language, load_catalogue(domain, language))
    assert catalogue_path(domain, language).read_text("utf-8") == expected


def test_texts_are_found_in_python_and_in_templates():
    source = 'A = {1: ChatText("one " "two"), 2: OperatorText("{n}", context="unit", n=N)}'
    assert set(texts_in_python(source)) == {("chat", None, "one two"), ("operator", "unit", "{n}")}
    template = '{% set title = t("One") %}{{ p.row(t("Two", context="menu")|upper) }}'
    assert set(texts_in_template(template)) == {("operator", None, "One"), ("operator", "menu", "Two")}


def test_a_text_is_given_in_the_language_asked_for():
    text = ChatText("Your LINE id: {sender}")
    assert [text(language, sender="{U}") for language in ("en", "zh-TW", "ja", "th")] == [
        "Your LINE id: {U}",
        "你的 LINE ID：{U}",
        "お客様の LINE ID：{U}",
        "LINE ID ของคุณ: {U}",
    ]


def test_a_text_with_no_translation_is_given_in_english():
    assert OperatorText("{count} of {most} untranslated", most=9)("zh-TW", count=2) == "2 of 9 untranslated"


@pytest.mark.parametrize("language", get_args(ChatLanguage))
def test_button_labels_fit_in_the_20_characters_that_line_allows(language):
    for label in ("Get the answer", "Approve", "Deny"):
        assert (None, label) in texts_in_use("chat")
        assert len(ChatText(label)(language)) <= 20
