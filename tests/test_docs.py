"""The manual keeps up with the code."""

import re

import attrs
import pytest

from ingress.config.access import Conversation
from ingress.config.copies import Receiver
from ingress.config.employee import AgentFile
from ingress.config.service import AccountEntry, Config
from tests.service import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def keys(kind):
    for field in attrs.fields(kind):
        yield from keys(field.type) if attrs.has(field.type) else [field.name]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_has_every_key():
    reference = (ROOT / "docs/settings.md").read_text()
    every = {key for kind in (Config, AccountEntry, Receiver, AgentFile, Conversation) for key in keys(kind)}
    assert {key for key in every if f"`{key}`" not in reference} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("readme", ["README.md", "README.zh-TW.md"])
def test_the_readme_leads_to_every_page(readme):
    text = (ROOT / readme).read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in text] == []


def test_the_chinese_readme_has_the_same_links_and_names():
    english, chinese = (
        sorted(re.findall(r"\]\((?!README)[^)]*\)|`[^`\n]+`", (ROOT / name).read_text()))
        for name in ("README.md", "README.zh-TW.md")
    )
    assert chinese == english
