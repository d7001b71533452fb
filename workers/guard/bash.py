"""A Bash script as the simple commands in it, with their words as Bash would pass them."""

import re

import tree_sitter_bash
from tree_sitter import Language, Node, Parser, Query, QueryCursor

_MAX_DEPTH = 16

_LANGUAGE = Language(tree_sitter_bash.language())
_LITERAL = Query(_LANGUAGE, "[(comment) (raw_string)] @literal")
_ANSI_C = re.compile(r"\\(?:x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|([0-7]{1,3})|(.))", re.DOTALL)


class Unparsable(Exception):
    pass


class Command:
    def __init__(self) -> None:
        self.words: list[str] = []
        # The files that its redirections write, and the text that they send to its standard input.
        self.writes: list[str] = []
        self.stdin: list[str] = []
        self._open: list[str] = []
        self._end = -1

    def add(self, node: Node, to: list[str]) -> None:
        # The grammar splits some words that Bash keeps whole, such as "a"\b.
        if node.start_byte == self._end:
            self._open[-1] += _value(node)
        else:
            self._open = to
            to.append(_value(node))
        self._end = node.end_byte


def commands(script: str, depth: int = 0) -> list[Command]:
    """In the order written, wherever they are nested. Variables and substitutions stay as written."""
    root = _parse(_normalised(script.encode()))
    if root.has_error:
        raise Unparsable
    found = [Command()]
    # Each node comes with the latest command at its level. The grammar attaches a redirection, and the words
    # after it, to a whole pipeline or list, but Bash gives them to the last command.
    pending: list[tuple[Node, list[Command], list[str] | None, int]] = [(root, [found[0]], None, depth)]
    while pending:
        node, latest, role, depth = pending.pop()
        if depth > _MAX_DEPTH:
            raise Unparsable
        if role is not None:
            latest[0].add(node, role)
        if (quoted := _backquoted(node)) is not None:
            found += (command for inner in quoted for command in commands(inner, depth + 1))
            if node.type == "command_substitution":
                continue
        if node.type in ("command_substitution", "process_substitution"):
            latest, depth = [Command()], depth + 1
            found.append(latest[0])
        elif node.type == "command":
            latest[0] = Command()
            found.append(latest[0])
        pending += reversed([(child, latest, role, depth) for child, role in _roles(node, latest[0])])
    return found


def _backquoted(node: Node) -> list[str] | None:
    """The scripts in backquotes.

    The grammar misses those in a here-document, and escaped ones inside another.
    """
    text = None
    if node.type == "command_substitution" and node.children[0].type == "`":
        text = _text(node)
    elif node.type == "heredoc_redirect":
        parts = {child.type: _text(child) for child in node.children if child.type.startswith("heredoc_")}
        if not re.search(r"""['"\\]""", parts.get("heredoc_start", "")):
            text = parts.get("heredoc_body", "")
    if text is None:
        return None
    scripts = filter(None, re.findall(r"(?s)\\.|`((?:\\.|[^`\\])*)`", text))
    return [re.sub(r"\\([$`\\])", r"\1", script) for script in scripts]


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _roles(node: Node, command: Command) -> list[tuple[Node, list[str] | None]]:
    """The node's children, each with the list of `command` in which it is a word, if any."""
    children, roles = node.children, []
    operator = next((child.type for child in children if not child.is_named), "")
    # Only the first word after a redirection is its target. A redirection that closes a descriptor has no
    # target.
    target = None if operator.endswith("-") else command.writes if ">" in operator else []
    for index, child in enumerate(children):
        field, role = node.field_name_for_child(index), None
        if node.type == "file_redirect" and field == "destination":
            role, target = command.words if target is None else target, None
        elif child.type == "heredoc_body" or (node.type == "herestring_redirect" and child.is_named):
            role = command.stdin
        elif field == "argument" or child.type == "command_name":
            role = command.words
        roles.append((child, role))
    return roles


def _parse(script: bytes) -> Node:
    return Parser(_LANGUAGE).parse(script).root_node


def _normalised(script: bytes) -> bytes:
    """The same script, without the spellings that the grammar and Bash read differently."""
    if b"\\\n" in script:
        # The grammar reads a line continuation as a space, so it is removed, except in comments and single
        # quotes.
        kept = {
            pair.start()
            for node in QueryCursor(_LITERAL).captures(_parse(script)).get("literal", [])
            for pair in re.compile(rb"\\\n").finditer(script, node.start_byte, node.end_byte + 1)
        }
        script = re.sub(
            rb"(?s)\\.",
            lambda pair: b"" if pair[0] == b"\\\n" and pair.start() not in kept else pair[0],
            script,
        )
    # The grammar joins a line that begins with a backslash to the line before it.
    script = re.sub(rb"(\n[ \t]*)\\", rb"\1''\\", script)
    # The grammar reads descriptor 0 as a word, and does not know the <> operator.
    return re.sub(rb"(?<=\s)0(?=[<>])", b"", script).replace(b"<>", b">>")


def _value(node: Node) -> str:
    text = _text(node)
    match node.type:
        case "command_name" | "concatenation" | "translated_string":
            return "".join(map(_value, node.children))
        case "$":
            # The grammar may put the character before the dollar sign in this node too, as in "a"-$"b".
            return text.removesuffix("$")
        case "word":
            return re.sub(r"(?s)\\(.)", r"\1", text)
        case "raw_string":
            return text[1:-1]
        case "string":
            return re.sub(r'\\([$`"\\])', r"\1", text[1:-1])
        case "ansi_c_string":
            return _ANSI_C.sub(_character, text[2:-1])
        case _:
            return text


def _character(escape: re.Match[str]) -> str:
    byte, wide, octal, other = escape.groups()
    if other:
        return {"n": "\n", "t": "\t"}.get(other, other)
    return chr(int(octal, 8) if octal else int(byte or wide, 16))
