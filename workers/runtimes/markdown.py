"""A model's Markdown as the plain text that LINE shows."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.tree import SyntaxTreeNode

from ingress.policy.delivered_files import MARK

_MAX_CHARACTERS = 100_000
_MAX_NESTING = 30

# CommonMark does not close `**重點：**內容`, where the mark stands between punctuation and a letter.
_CJK_BOLD = re.compile(r"\*\*(?=[^*\n]*[^\x00-\x7f])([^*\s][^*\n]*)\*\*")


def flatten(text: str) -> str:
    """Text that is longer or more deeply nested than any answer for a chat stays as it was written."""
    if len(text) > _MAX_CHARACTERS:
        return text
    tokens = _parser.parse(text)
    # One level short of the limit, at which the parser drops what is inside.
    if any(part.level >= _MAX_NESTING - 1 for token in tokens for part in (token, *(token.children or ()))):
        return text
    return _blocks(SyntaxTreeNode(tokens), "\n\n").strip("\n")


def _blocks(parent: SyntaxTreeNode, between: str) -> str:
    return between.join(filter(None, map(_block, parent.children)))


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "inline":
            return "".join(_inline(node))
        case "fence" | "code_block" | "deliver":
            return node.content.rstrip("\n")
        case "hr":
            return "———"
        case "list_item":
            mark = f"{node.info}{node.markup}" if node.info else "•"
            return f"{mark} " + re.sub(r"\n(?!📎)", "\n  ", _blocks(node, "\n"))
        case "tr":
            return " | ".join(map(_block, node.children))
        case _:
            return _blocks(node, "\n")


def _inline(parent: SyntaxTreeNode) -> Iterator[str]:
    before = ""
    for node in parent.children:
        inner = "".join(_inline(node))
        match node.type:
            case "text":
                piece = _CJK_BOLD.sub(r"\1", node.content)
            case "code_inline":
                piece = node.content
            case "softbreak" | "hardbreak":
                piece = "\n"
            case "link" | "image":
                address = _parser.normalizeLinkText(str(node.attrs.get("href") or node.attrs.get("src", "")))
                same = node.markup == "autolink" or not address or inner in ("", address)
                piece = (inner or address) if same else f"{inner} ( {address} )"
            # 2*3*4 is arithmetic, and a struck-out price must not read as the price.
            case _ if node.type == "s" or (before.isascii() and before.isalnum()):
                piece = f"{node.markup}{inner}{node.markup}"
            case _:
                piece = inner
        before = piece[-1:] or before
        yield piece


def _deliver(state: StateBlock, line: int, _end: int, silent: bool) -> bool:
    """A block of its own, so that the `_` and `*` of a path survive."""
    content = state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]
    if not content.startswith(MARK):
        return False
    if not silent:
        state.push("deliver", "", 0).content = content
        state.line = line + 1
    return True


_parser = MarkdownIt("js-default", {"maxNesting": _MAX_NESTING}).disable("reference")
_parser.block.ruler.before("table", "deliver", _deliver, {"alt": ["paragraph", "blockquote", "list"]})
