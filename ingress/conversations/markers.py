"""The markers in an answer: pictures, choices, a call for staff, and a program's own LINE messages."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ingress.conversations import delivered_files

# The object replacement character, twice, around a number: the place of a picture or a block in the text.
_OBJECT = "\ufffc"
_PLACE = re.compile(rf"{_OBJECT}(\d+){_OBJECT}")
_FENCE = re.compile(r"[ \t>]*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})(.*)")
_PICTURE = re.compile(
    r"(?<!\\)!\[(?P<alt>[^\[\]\n]{0,500})\]\( ?<?(?P<address>(?:[^\s()<>]|\([^\s()<>]*\)){1,4000}+)>?"
    r'(?: "[^"\n]{0,500}")? ?\)'
)
_CODE_OR_PICTURE = re.compile(rf"(?<!`)(?P<ticks>`++).{{1,4000}}?(?<!`)(?P=ticks)(?!`)|{_PICTURE.pattern}")
# Models also write these in bold, and with full-width signs.
_CHOICES = re.compile(r"\s*+\**+\[\[ ?choices ?[:：](.*)\]\]\**+\s*", re.IGNORECASE)
_HANDOVER = re.compile(r"\s*+\**+\[\[ ?handover ?\]\]\**+\s*", re.IGNORECASE)
# What is left of a list item or a table row whose picture has been taken out.
_LEFT_OVER = re.compile(r"(?:^[ \t]*(?:[-*+•]|\d+[.)])|[ \t]\|)[ \t]*\Z", re.MULTILINE)


class Picture(NamedTuple):
    alt: str
    address: str


class Block(NamedTuple):
    """What a `line-messages` fence holds."""

    json: str


class Marked(NamedTuple):
    """An answer without its markers. The text holds the places of the objects, and may be reworded."""

    text: str
    objects: Sequence[Picture | Block] = ()
    choices: Sequence[str] = ()
    handover: bool = False

    def parts(self) -> Iterator[str | Picture | Block]:
        """The texts and objects in their order."""
        if not self.objects:
            yield self.text
            return
        *before, last = _PLACE.split(self.text)
        for text, number in zip(before[::2], before[1::2], strict=True):
            yield _LEFT_OVER.sub("", text).strip()
            yield from self.objects[int(number) : int(number) + 1]
        yield last.strip()


def parse(answer: str, asked: str, may_show: Callable[[str], bool], *, blocks: bool = False) -> Marked:
    """A marker is only text if it stands in code, or if it repeats what the customer has `asked`."""
    if not any(sign in answer for sign in ("[[", "![", "line-messages")):
        return Marked(answer)
    answer, asked = answer.replace(_OBJECT, ""), asked.replace(_OBJECT, "")
    # A model may end a line at any kind of line break, and a program may repeat them all as they came.
    echoed = {line.strip() for line in (*asked.splitlines(), *asked.split("\n"))}
    objects: list[Picture | Block] = []

    def place(found: Picture | Block) -> str:
        objects.append(found)
        return f"{_OBJECT}{len(objects) - 1}{_OBJECT}"

    def picture(found: re.Match[str]) -> str:
        is_shown = found["address"] and may_show(found["address"])
        return place(Picture(found["alt"], found["address"])) if is_shown else found[0]

    kept: list[str] = []
    handover, last_line = False, None
    for text, language, code in _lines_and_fences(answer):
        if language is not None:
            is_echo = code.strip() in asked and any("line-messages" in line[-20:] for line in echoed)
            is_block = blocks and language == "line-messages" and not is_echo
            kept.append(place(Block(code)) if is_block else text)
            last_line = None
        elif not text.strip() or delivered_files.LINE.match(text):
            kept.append(text)
        elif _HANDOVER.fullmatch(text) and text.strip() not in echoed:
            handover = True
        else:
            last_line = None if text.strip() in echoed else len(kept)
            kept.append(text if _CHOICES.fullmatch(text) else _CODE_OR_PICTURE.sub(picture, text))
    choices: list[str] = []
    if last_line is not None and (found := _CHOICES.fullmatch(kept[last_line])):
        choices = list(dict.fromkeys(filter(None, map(str.strip, re.split("[|｜]", found[1])))))
        del kept[last_line]
    return Marked("\n".join(kept).rstrip(), tuple(objects), tuple(choices), handover)


def write(marked: Marked) -> str:
    """The answer with its markers again. Text that only looks like one is put in backticks, to stay text."""
    text = marked.text
    if "[" in text:
        # Anywhere but at the end, a line of choices is only text already.
        ends_in_choices = bool(parse(text, "", lambda _: False).choices)
        text = "\n".join(_as_code(line, choices=ends_in_choices) for line in text.split("\n"))
    if objects := dict(enumerate(marked.objects)):
        text = _PLACE.sub(lambda found: _written(objects.get(int(found[1]))), text)
    lines = [text, "[[handover]]" * marked.handover]
    if marked.choices:
        lines.append(f"[[choices: {' | '.join(marked.choices)}]]")
    return "\n".join(filter(None, lines))


def _written(one: Picture | Block | None) -> str:
    if isinstance(one, Picture):
        return f"![{one.alt}]({one.address})"
    return f"```line-messages\n{one.json}\n```" if one else ""


def _as_code(line: str, *, choices: bool) -> str:
    if (choices and _CHOICES.fullmatch(line)) or _HANDOVER.fullmatch(line):
        return f"`{line.strip()}`"
    return _CODE_OR_PICTURE.sub(lambda found: f"`{found[0]}`" if found["address"] else found[0], line)


def _lines_and_fences(answer: str) -> Iterator[tuple[str, str | None, str]]:
    """Each line, or each whole fenced block with its language and its content. A line has no language."""
    lines = iter(answer.split("\n"))
    for line in lines:
        if not (opening := _FENCE.fullmatch(line)):
            yield line, None, ""
            continue
        content, end = [], []
        for inner in lines:
            closing = _FENCE.fullmatch(inner)
            if closing and closing[1].startswith(opening[1]) and not closing[2].strip():
                end = [inner]
                break
            content.append(inner)
        yield "\n".join([line, *content, *end]), opening[2].strip(), "\n".join(content)
