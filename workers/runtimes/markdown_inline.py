"""Which characters within a line are Markdown, and which are part of what is said.

CommonMark's rules assume spaces between words. They leave the marks in `**時間：**九點`, and they remove
the signs from `30公分*20公分*10公分`. Where a mark could be either, it stays: a stray star does less
harm than a changed address, name or number.
"""

import regex
from markdown_it.rules_inline import StateInline
from markdown_it.rules_inline.state_inline import Delimiter

_RUN = regex.compile(r"\*+|_+")
_PIECES = {
    "ascii": r"[A-Za-z0-9]",
    # What may stand on the left and on the right of a multiplication sign.
    "left": r"""[\p{L}\p{M}\p{N}\p{Pe}\p{So}%"'.]""",
    "right": r"[\p{L}\p{N}\p{Ps}\p{Sc}]",
    # The first character of an emphasised phrase.
    "first": r"""[\p{L}\p{N}\p{Ps}\p{Pi}\p{Sc}\p{So}"'`*_]""",
    "not_in_address": r"(?!(?<=://[!-~]{1,500})[*_]+[!-~])",
}


def _pattern(source: str) -> regex.Pattern[str]:
    return regex.compile(source % _PIECES)


# For each run of marks, where it may open emphasis and where it may close it. Both match at its start.
_EMPHASIS = {
    "*": (
        _pattern(r"%(not_in_address)s(?<!%(ascii)s|[/=.@])(?!(?<=%(left)s)\*[\d\p{Sc}])\*%(first)s"),
        _pattern(r"(?<=[^\s/])(?!(?<=%(left)s)\*[\d\p{Sc}]|(?<=%(ascii)s)\*%(ascii)s)"),
    ),
    "**": (
        _pattern(
            r"%(not_in_address)s(?!(?<=%(ascii)s)\*\*(%(ascii)s|[-(@])|(?<=\))\*\*[\d(])"
            r"\*\*(\.\w|[^\s/\p{Pe}\p{Terminal_Punctuation}])"
        ),
        _pattern(r"(?<=\S|[:：] )(?!(?<=\d)\*\*\d)"),
    ),
    # Three or four stars also hide part of a phone number, a card number or an e-mail address.
    "***": (_pattern(r"(?<!%(ascii)s|-)\*{3}%(first)s"), _pattern(r"(?<=[^\s-])(?!(?<=\d)\*{3}\d)")),
    "****": (_pattern(r"(?<=[^\s\d-])\*{4}(?!\d)%(first)s"), _pattern(r"(?<=[^\s\d-])\*{4}(?!\d)%(first)s")),
}
# Underscores are common in names, such as `__init__`, `_draft_.pdf` and `@_shop_`.
_EMPHASIS["_"] = _EMPHASIS["__"] = (
    _pattern(
        r"""%(not_in_address)s(?<=^|[\s\p{Ps}\p{Pi}"'*~，。、：；！？])"""
        r"(?!__[a-z_]+__|\w{1,200}+(@|[-./]\w))_++%(first)s"
    ),
    _pattern(r"(?<=\S)(?<![/@]\w{0,200})_++(?![\w/@]|[-.]\w)"),
)
_BETWEEN_OPERANDS = _pattern(r"%(left)s%(right)s")

# A backslash in a Windows path, in a regular expression or in ¯\_(ツ)_/¯ escapes nothing.
_PLAIN_BACKSLASH = regex.compile(
    r"\\\\|(?:(?<=(?:\b[A-Za-z]:|\\[\p{L}\d])\S{0,260}|¯)|(?=\S{1,260}?\\[A-Za-z]))\\[*_]*"
)
_LINE_BREAK = regex.compile(r"</?br\s*/?>\s*", regex.IGNORECASE)


def emphasis(state: StateInline, silent: bool) -> bool:
    """Say where a run of marks may open or close. The parser then pairs them in its usual way."""
    if silent or not (found := _RUN.match(state.src, state.pos, state.posMax)):
        return False
    run = found[0]
    if run in _EMPHASIS:
        opens, closes = (bool(rule.match(state.src, state.pos)) for rule in _EMPHASIS[run])
        # Four stars end one bold phrase and begin the next, so they pair as runs of two do.
        length = 2 if run == "****" else len(run)
        for mark in run:
            state.push("text", "", 0).content = mark
            state.delimiters.append(Delimiter(ord(mark), length, len(state.tokens) - 1, -1, opens, closes))
    else:
        state.pending += run
    state.pos = found.end()
    return True


def may_be_product(before: str, after: str) -> bool:
    """Whether two single stars with this text around them may be arithmetic, as in `長*寬*高`."""
    return bool(_BETWEEN_OPERANDS.fullmatch(before[-1:] + after[:1]))


def plain_backslash(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] != "\\" or not (found := _PLAIN_BACKSLASH.match(state.src, state.pos)):
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def line_break(state: StateInline, silent: bool) -> bool:
    if not (found := _LINE_BREAK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("hardbreak", "br", 0)
    state.pos = found.end()
    return True
