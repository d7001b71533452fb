"""Separates a model's answer from its private reasoning, which many servers pass along in the same text."""

import re

_NAME = (
    r"(?:\w{1,20}:)?(?:think(?:ing)?|thoughts?|reasoning|reflection|analysis|scratch_?pad|思考|推理"
    r"|(?:inner|internal)[_-](?:monologue|thoughts?|reasoning)|(?:thought|thinking)[_-]process|chain_of_thought)"
)
_TAG = re.compile(
    rf"(?:<\|?|&lt;|◁|＜)(?P<slash>\\?/)? ?(?:(?P<edge>begin|start|end)_(?:of_)?)?(?P<name>{_NAME})"
    r"(?:\s+[\w-]+=[^<>]{0,200}|\s*)(?:\|?>|&gt;|▷|＞)",
    re.IGNORECASE,
)
# Other markings, each with the tag that means the same.
_SPELLINGS = [
    (re.compile(pattern, re.IGNORECASE | re.DOTALL), tag)
    for pattern, tag in (
        # Mistral. With an address after it, it is a Markdown link.
        (r"\[(?:think(?:ing)?|thought|reasoning)\](?!\((?:https?:|/))", "<think>"),
        (r"\[/(?:think(?:ing)?|thought|reasoning)\]", "</think>"),
        # OpenAI's harmony format, where only the channel "final" is for the user.
        (r"(?:<\|start\|>assistant)?<\|channel\|>\s*final\b(?:.{0,80}?<\|message\|>)?", "</think>"),
        (r"(?:<\|start\|>assistant)?<\|channel\|>", "<think>"),
        # The same, from a server that removes the special tokens.
        (r"(?-i:\Aanalysis(?=[^\sa-z:,.])|assistant(?:analysis|commentary))", "<think>"),
        (r"(?-i:assistantfinal)", "</think>"),
        # Gemma.
        (r"<\|channel>|<unused94>", "<think>"),
        (r"<channel\|>|<unused95>", "</think>"),
        # Granite and Apriel.
        (r"\A\s*Here is my thought process:.*?Here is my response:", "</think>"),
        (r"\[BEGIN FINAL RESPONSE\]", "</think>"),
        # Chat front ends that also serve as gateways.
        (r"<details type=.reasoning.*?(?:</details>|\Z)", ""),
        (r"```(?:think(?:ing)?|thoughts?|reasoning)\n.*?(?:\n```|\Z)", ""),
    )
]
# Every tag and marking above holds one of these, so an answer with none needs no closer look.
_SIGN = re.compile(r"[<\[`&◁＜]|analysis|assistant|thought process", re.IGNORECASE)
# What those formats put around the answer itself.
_WRAPPER = re.compile(
    r"\A\s*<(?:answer|response|output)>|</(?:answer|response|output)>\s*\Z|\[END FINAL RESPONSE\]"
    r"|<\|(?:end|return|(?:begin|end)_of_(?:solution|box)|(?:start|end)_response)\|>",
    re.IGNORECASE,
)


def remove(written: str) -> str:
    """The text without its reasoning.

    Reasoning that is never closed runs to the end. Reasoning that is closed but was never opened began
    with the text, because some chat templates put the opening tag in the prompt.
    """
    if not _SIGN.search(written):
        return written
    text = written
    for spelling, same_as in _SPELLINGS:
        text = spelling.sub(same_as, text)
    kept: list[str] = []
    start, inside = 0, None
    for tag in _TAG.finditer(text):
        if _is_quoted(tag):
            continue
        # Models mix spellings, such as <think> and </thinking>.
        name = tag["name"].lower().rpartition(":")[2][:5]
        closes = tag["slash"] or (tag["edge"] or "").lower() == "end"
        if not closes and inside is None:
            kept.append(text[start : tag.start()])
            inside = name
        elif closes and inside in (name, None):
            if inside is None:
                kept.clear()
            start, inside = tag.end(), None
    if inside is None:
        kept.append(text[start:])
    answer = "".join(kept)
    return written if answer == written else _WRAPPER.sub("", answer).strip()


def _is_quoted(tag: re.Match[str]) -> bool:
    """A tag between backticks is being talked about, as in "write `<think>` first"."""
    before, after = tag.string[max(tag.start() - 2, 0) : tag.start()], tag.string[tag.end() : tag.end() + 2]
    return before.endswith("`") and after.startswith("`") and "``" not in (before, after)
