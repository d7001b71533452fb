"""A sentence in both of the product's languages, kept beside the code that says it."""

from typing import Literal, NamedTuple

Language = Literal["zh-TW", "en"]


class Phrase(NamedTuple):
    zh: str
    en: str

    def __call__(self, language: Language, /, **values: object) -> str:
        return (self.en if language == "en" else self.zh).format(**values)
