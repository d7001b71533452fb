"""Finding an @ call in a message."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

# Not after the local part of an e-mail address.
_AT = re.compile(r"(?<![A-Za-z0-9._%+-])[@＠]")
_GOES_ON = re.compile(r"[A-Za-z0-9_-]")
_DOMAIN = re.compile(r"\.[A-Za-z]{2}")


class AtCall(NamedTuple):
    # All employees that have this name.
    employee_ids: Sequence[str]
    start: int
    end: int


class Names:
    def __init__(self, names: Mapping[str, Sequence[str]]) -> None:
        self._ids: dict[str, list[str]] = {}
        for employee_id, own in names.items():
            for name in own:
                sharers = self._ids.setdefault(name.casefold(), [])
                sharers.insert(0 if name == employee_id else len(sharers), employee_id)
        self._lengths = sorted(set(map(len, self._ids)), reverse=True)
        self._longest = max(self._lengths, default=0)

    def calls(self, text: str, mentions: Sequence[Mapping[str, Any]] = ()) -> Iterator[AtCall]:
        """In the order of the text; at each @, only the longest name."""
        people = [mention_span(text, mention) for mention in mentions if mention.get("isSelf") is not True]
        for at in _AT.finditer(text):
            if any(at.start() in span for span in people):
                continue
            for ids, length in self._beginning(text[at.end() : at.end() + self._longest]):
                end = at.end() + length
                part_of_word = _GOES_ON.match(text, end) and _GOES_ON.match(text, end - 1)
                if not part_of_word and not _DOMAIN.match(text, end):
                    yield AtCall(ids, at.start(), end)
                    break

    def _beginning(self, text: str) -> Iterator[tuple[list[str], int]]:
        """The names that it begins with, longest first, and their lengths as typed: ß folds to ss."""
        folded = text.casefold()
        for length in self._lengths:
            if ids := self._ids.get(folded[:length]):
                ends = list(accumulate(len(character.casefold()) for character in text))
                if length in ends:
                    yield ids, ends.index(length) + 1


def has_at(text: str) -> bool:
    return "@" in text or "＠" in text


def mention_span(text: str, mention: Mapping[str, Any]) -> range:
    """LINE counts UTF-16 units, and Python characters."""
    index, length = mention.get("index"), mention.get("length")
    if not (isinstance(index, int) and isinstance(length, int)):
        return range(0)
    units = text.encode("utf-16-le")
    start, stop = (
        len(units[: 2 * max(0, end)].decode("utf-16-le", "ignore")) for end in (index, index + length)
    )
    return range(start, stop)
