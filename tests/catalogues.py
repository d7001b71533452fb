"""Brings the translation catalogues in line with the source. Run it with `make translations`."""

import ast
import functools
from pathlib import Path
from typing import get_args

import jinja2
import polib
from jinja2 import nodes

from ingress.inbox.lifecycle import Status
from ingress.platform.translations import (
    ChatLanguage,
    ChatText,
    Language,
    OperatorText,
    catalogue_path,
    load_catalogue,
)
from tests.causes import OTHERS, TERMS, causes_in_python

ROOT = Path(__file__).parents[1]
PACKAGES = ("cli", "simulator", "supervisor", "gateway", "workers", "ingress")
CATALOGUES = [
    (kind.domain, language)
    for kind, languages in ((OperatorText, Language), (ChatText, ChatLanguage))
    for language in get_args(languages)
    if language != "en"
] + [("causes", "zh-TW"), ("terms", "zh-TW")]
_DOMAINS = {kind.__name__: kind.domain for kind in (OperatorText, ChatText)}


def texts_in_python(source):
    """Yields (domain, context, English). A text must be a literal, or it could not be found here."""
    for call in ast.walk(ast.parse(source)):
        if isinstance(call, ast.Call) and (domain := _DOMAINS.get(ast.unparse(call.func).split(".")[-1])):
            context = next(
                (ast.literal_eval(one.value) for one in call.keywords if one.arg == "context"), None
            )
            yield domain, context, ast.literal_eval(call.args[0])


def texts_in_template(source):
    """The same for a dashboard template, where a text is written `t("English")`."""
    for call in jinja2.Environment().parse(source).find_all(nodes.Call):
        if isinstance(call.node, nodes.Name) and call.node.name == "t":
            context = next((one.value.as_const() for one in call.kwargs if one.key == "context"), None)
            yield OperatorText.domain, context, call.args[0].as_const()


@functools.cache
def _all_texts():
    causes = {
        cause
        for package in PACKAGES
        for file in (ROOT / package).rglob("*.py")
        for cause in causes_in_python(str(file.relative_to(ROOT)), file.read_text("utf-8"))
    }
    found = {("causes", None, cause) for cause in (*causes, *OTHERS)}
    found |= {("terms", None, term) for term in (*map(str, Status), *TERMS)}
    return found | {
        text
        for package in PACKAGES
        for pattern, find in (("*.py", texts_in_python), ("*.html", texts_in_template))
        for file in (ROOT / package).rglob(pattern)
        for text in find(file.read_text("utf-8"))
    }


def texts_in_use(domain):
    return {(context, english) for found_in, context, english in _all_texts() if found_in == domain}


def render(domain, language, translations):
    """One entry for each text in use, sorted, unwrapped and without line numbers, so that edits merge
    well.
    """
    catalogue = polib.POFile(wrapwidth=0)
    catalogue.metadata = {
        "Project-Id-Version": "duduclaw-ingress",
        "Language": language.replace("-", "_"),
        "MIME-Version": "1.0",
        "Content-Type": "text/plain; charset=UTF-8",
        "Content-Transfer-Encoding": "8bit",
    }
    for context, english in sorted(texts_in_use(domain), key=lambda text: (text[1], text[0] or "")):
        translation = translations.get((context, english), "")
        catalogue.append(polib.POEntry(msgctxt=context, msgid=english, msgstr=translation))
    return str(catalogue)


def update(domain, language):
    """Add an empty entry for each new text, and drop the entries that are no longer used."""
    path, translations = catalogue_path(domain, language), load_catalogue(domain, language)
    path.write_text(render(domain, language, translations), "utf-8")
    for _, english in texts_in_use(domain) - translations.keys():
        print(f"{path.relative_to(ROOT)} needs a translation of {english!r}")


if __name__ == "__main__":
    for domain, language in CATALOGUES:
        update(domain, language)
