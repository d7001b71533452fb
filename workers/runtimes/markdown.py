"""A model's Markdown as the plain text that LINE shows."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.tree import SyntaxTreeNode

from ingress.conversations import delivered_files
from workers.runtimes import markdown_inline

_MAX_CHARACTERS = 100_000
_MAX_NESTING = 30

# Most answers are lines that begin with a letter and hold no mark. Parsing would not change them.
_PLAIN_LINE = rf"[^\W\d_][^\n\r\0*_`\[<&\\|{delivered_files.MARK}]*+(?<!\s)"
_PLAIN = re.compile(rf"{_PLAIN_LINE}(?:\n\n?{_PLAIN_LINE})*+")
_ENDS_IN_ADDRESS = re.compile(r"https?://[!-~]+\Z")
_LANGUAGE_NAME = re.compile(r"[A-Za-z][ -~]*")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_UNDER_TABLE_HEAD = re.compile(r"(?=.*\|)(?=.*-)[-|: \t]+")
# At the start of a line, `> 1000` and `+ 886` are signs. They begin no quotation and no list.
_SIGNED_NUMBER = re.compile(r"(?:>=|[>+])[ \t]*[$¥฿]?\d+(?!\d|[.)] )")


def flatten(text: str) -> str:
    """Text that is longer or more deeply nested than any answer for a chat stays as it was written."""
    if len(text) > _MAX_CHARACTERS or _PLAIN.fullmatch(text):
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
            return _inline(node)
        case "fence" if node.info.strip() and not _LANGUAGE_NAME.fullmatch(node.info.strip()):
            return f"{node.info}\n{node.content}".strip()
        case "fence" | "code_block" | "deliver":
            return node.content.rstrip("\n")
        case "hr":
            return "———"
        case "list_item":
            mark = f"{node.info}{node.markup}" if node.info else "•"
            return f"{mark} " + re.sub(r"\n(?!📎)", "\n  ", _blocks(node, "\n"))
        case "tr":
            return " | ".join(_inline(cell).strip("\n").replace("\n", " / ") for cell in node.children)
        case _:
            return _blocks(node, "\n")


def _inline(parent: SyntaxTreeNode) -> str:
    pieces = [_piece(node) for node in parent.children]
    text = ""
    for node, piece, after in zip(parent.children, pieces, [*pieces[1:], ""], strict=False):
        if node.type == "em" and node.markup == "*" and markdown_inline.may_be_product(text, after):
            piece = f"*{piece}*"
        # Without the mark that stood between them, the next word would become part of the address.
        if piece[:1].isalnum() and _ENDS_IN_ADDRESS.search(text[-2000:]):
            text += " "
        text += piece
    return text


def _piece(node: SyntaxTreeNode) -> str:
    match node.type:
        case "text" | "text_special" | "code_inline":
            return node.content
        case "softbreak" | "hardbreak":
            return "\n"
        case "link" | "image":
            label, address = _inline(node), str(node.attrs.get("href") or node.attrs.get("src", ""))
            if label and address and address not in (label, f"mailto:{label}", f"tel:{label}"):
                return f"{label} ( {address} )"
            return label or address
        case _:
            return _inline(node)


def _line(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _deliver(state: StateBlock, line: int, _end: int, silent: bool) -> bool:
    """A block of its own, so that the `_` and `*` of a path survive."""
    if not delivered_files.LINE.match(content := _line(state, line)):
        return False
    if not silent:
        state.push("deliver", "", 0).content = content
        state.line = line + 1
    return True


def _signed_number(state: StateBlock, line: int, _end: int, _silent: bool) -> bool:
    if not _SIGNED_NUMBER.match(content := _line(state, line)):
        return False
    _push_inline(state, content)
    state.line = line + 1
    return True


def _table(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The parser's own rule drops the cells of a row that is longer than the head."""
    if not (
        line + 1 < end and "|" in _line(state, line) and _UNDER_TABLE_HEAD.fullmatch(_line(state, line + 1))
    ):
        return False
    if silent:
        return True
    state.line = line + 2
    while state.line < end and "|" in _line(state, state.line):
        state.line += 1
    state.push("table_open", "table", 1)
    for row in (line, *range(line + 2, state.line)):
        state.push("tr_open", "tr", 1)
        for cell in _CELL_BORDER.split(_line(state, row).strip().removeprefix("|").removesuffix("|")):
            _push_inline(state, cell.strip().replace("\\|", "|"))
        state.push("tr_close", "tr", -1)
    state.push("table_close", "table", -1)
    return True


def _push_inline(state: StateBlock, content: str) -> None:
    token = state.push("inline", "", 0)
    token.content, token.children = content, []


class _Parser(MarkdownIt):
    """Leaves addresses as they were written, neither encoded nor decoded."""

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


# Strikethrough keeps its marks, because a struck-out price must not read as the price.
_parser = _Parser("js-default", {"maxNesting": _MAX_NESTING}).disable(["reference", "strikethrough"])
_parser.block.ruler.before("table", "deliver", _deliver, {"alt": ["paragraph", "blockquote", "list"]})
_parser.block.ruler.at("table", _table, {"alt": ["paragraph"]})
_parser.block.ruler.before("blockquote", "signed_number", _signed_number)
_parser.inline.ruler.at("emphasis", markdown_inline.emphasis)
_parser.inline.ruler.before("escape", "plain_backslash", markdown_inline.plain_backslash)
_parser.inline.ruler.before("autolink", "line_break", markdown_inline.line_break)
