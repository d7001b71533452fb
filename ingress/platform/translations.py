"""Text that people read. The source holds the English, and locale/ holds its translations.

After adding or changing a text, run `make translations` and fill in the empty entries.
"""

import functools
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Generic, Literal, TypeVar

from ingress.platform import causes

Language = Literal["zh-TW", "en"]
ChatLanguage = Literal["zh-TW", "en", "ja", "th"]
# In settings where an empty value leaves the choice to a more general setting.
OptionalChatLanguage = Literal["", ChatLanguage]

_CAUSE_FIELDS = ("cause", "why", "detail")
_TERM_FIELDS = (
    "status",
    "request_status",
    "result",
    "action",
    "role",
    "kind",
    "delivered_via",
    "apology_via",
)

L = TypeVar("L", bound=str)


class _Text(Generic[L]):
    """A `str.format` template that is translated when it is called: `TEXT(language, **values)`.

    `context` separates two texts that are the same in English and differ in another language.
    `fixed_values` fill the placeholders whose values are the same on every call.
    """

    domain: ClassVar[str]

    def __init__(self, english: str, /, *, context: str | None = None, **fixed_values: object) -> None:
        self._english = english
        self._context = context
        self._fixed_values = fixed_values

    def __call__(self, language: L, /, **values: object) -> str:
        return self.template(language).format(**self._fixed_values, **self._shown(language, values))

    def format_map(self, language: L, values: dict[str, object]) -> str:
        """Like a call, but `values` is not copied, so a `defaultdict` can supply what is missing."""
        return self.template(language).format_map(
            ChainMap(self._fixed_values, self._shown(language, values), values)
        )

    def _shown(self, language: L, values: Mapping[str, object]) -> dict[str, object]:
        return dict(values)

    def template(self, language: L) -> str:
        """The text with its placeholders unfilled. It is in English if there is no translation."""
        return _translate(self.domain, language, self._context, self._english)


class OperatorText(_Text[Language]):
    """What an operator reads: on the command line, in the dashboard or in an alert."""

    domain = "operator"

    def _shown(self, language: Language, values: Mapping[str, object]) -> dict[str, object]:
        """Causes and codes come in English, so the values of some placeholders are translated too."""
        return {name: field(language, name, value) for name, value in values.items()}


class ChatText(_Text[ChatLanguage]):
    """What a customer or the model reads in a chat."""

    domain = "chat"


def operator_language(language: ChatLanguage) -> Language:
    """Operators' text exists in two languages only. With any other, it is in English."""
    return "zh-TW" if language == "zh-TW" else "en"


def cause(language: Language, english: object) -> str:
    """The text of an error, or the detail of an attempt. causes.py says how it is translated."""
    if language == "en":
        return str(english)
    templates = {template: text for (_, template), text in load_catalogue("causes", language).items()}
    return causes.translate(str(english), templates)


def term(language: Language, code: str) -> str:
    """The word for a state, an action, a role or a column. In English, that is the code itself."""
    return _translate("terms", language, None, code)


def field(language: Language, name: str, value: object) -> object:
    """The value of a placeholder or of a table's column, as an operator reads it."""
    if value is None or language == "en":
        return value
    if name in _CAUSE_FIELDS:
        return cause(language, value)
    return term(language, value) if name in _TERM_FIELDS and isinstance(value, str) else value


def operator_template(language: Language, english: str, *, context: str | None = None) -> str:
    """For the dashboard's templates, which call it as `t("English")`."""
    return _translate(OperatorText.domain, language, context, english)


def _translate(domain: str, language: str, context: str | None, english: str) -> str:
    return english if language == "en" else load_catalogue(domain, language).get((context, english), english)


def catalogue_path(domain: str, language: str) -> Path:
    return Path(__file__).with_name("locale") / language / f"{domain}.po"


@functools.cache
def load_catalogue(domain: str, language: str) -> Mapping[tuple[str | None, str], str]:
    """The translations, by context and English text."""
    # Imported here, since most processes never translate anything.
    import polib

    entries = polib.pofile(catalogue_path(domain, language).read_text("utf-8"), encoding="utf-8")
    return {(entry.msgctxt, entry.msgid): entry.msgstr for entry in entries.translated_entries()}
