"""Which tool calls the guard blocks.

It catches plain attempts; the real limits are the sandbox and approvals.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import orjson

from workers.guard import bash, files

MAX_INPUT_BYTES = 16 << 20
MAX_COMMAND_CHARACTERS = 200_000
_MAX_DEPTH = 8

# The names of our own command. `cli` stands for `python -m cli`.
_OURS = re.compile(r"(duduclaw(-pro|-ingress)?|cli)(@.*|\.exe)?")
_FOR_OPERATORS = {"init", "run", "pause", "resume", "pair", "user", "export", "restore"}
_INTERPRETER = re.compile(r"(python|perl|ruby|node|php|[gm]?awk)[\d.]*")

# Programs that run another, named somewhere among their arguments.
_WRAPPERS = {
    *("env", "npx", "bunx", "npm", "pnpm", "yarn", "uv", "uvx", "pipx", "poetry", "sudo", "doas", "runuser"),
    *("command", "builtin", "exec", "time", "coproc", "nohup", "nice", "ionice", "timeout", "setsid"),
    *("stdbuf", "xargs", "find", "flock", "chrt", "taskset", "strace", "busybox", "unshare", "parallel"),
}
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash", "su", "script"}
_SCRIPT_OPTION = re.compile(r"-[a-zA-Z]*[cS][a-zA-Z]*|--(command|call|split-string)")
_TAKE_A_SCRIPT = {"env", "npx", "npm", "flock", "runuser"}
_EVALUATORS = {"eval", "watch", "trap"}
_OPTION_OR_NUMBER = re.compile(r"-.*|[\d.]+")
# Programs that neither run nor change what their arguments name.
_READERS = {
    *("echo", "printf", "cat", "head", "tail", "less", "more", "grep", "egrep", "fgrep", "rg", "ls", "wc"),
    *("stat", "file", "diff", "cmp", "test", "cut", "nl", "du", "jq", "md5sum", "sha256sum", "realpath"),
    *("readlink", "basename", "dirname", "which", "type", "man", "cd"),
}

_OPERATORS_ONLY = "this duduclaw command is for operators. Ask one to run it."
_NOT_YOURS = "an employee may not change its own or the service's settings. Ask an operator."


class Blocked(Exception):
    """The message is for the model, so that it stops trying."""


def check(data: bytes) -> None:
    """Raise Blocked unless this PreToolUse input is both readable and harmless."""
    if len(data) > MAX_INPUT_BYTES:
        raise Blocked(f"the tool call is over {MAX_INPUT_BYTES} bytes.")
    try:
        call = orjson.loads(data.decode("utf-8-sig"))
    except ValueError:
        raise Blocked("the tool call is not JSON.") from None
    match call:
        case {"tool_name": str(tool), "tool_input": dict(given)}:
            cwd = Path(str(call.get("cwd") or ".")).absolute()
        case _:
            raise Blocked("the tool call has no tool_name or no tool_input.")
    if tool in ("Write", "Edit", "MultiEdit", "NotebookEdit"):
        if not isinstance(path := given.get("file_path", given.get("notebook_path")), str):
            raise Blocked("the tool call names no file.")
        if files.is_protected(path, cwd):
            raise Blocked(_NOT_YOURS)
    # Other tools than Bash run commands too.
    elif tool == "Bash" or "command" in given:
        if not isinstance(script := given.get("command"), str) or "\0" in script:
            raise Blocked("the command is not text.")
        if len(script) > MAX_COMMAND_CHARACTERS:
            raise Blocked(f"the command is over {MAX_COMMAND_CHARACTERS} characters.")
        _check_script(script, cwd, 0)


def _check_script(script: str, cwd: Path, depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise Blocked("the command is nested too deeply to be read.")
    try:
        commands = bash.commands(script)
    except bash.Unparsable:
        raise Blocked("the command cannot be read as Bash. Write it more plainly.") from None
    before = bash.Command()
    for command in commands:
        words = _without_reader(command.words)
        names = [word.rpartition("/")[2].lower() for word in words]
        wraps = bool(names) and bool(names[0] in _WRAPPERS or _INTERPRETER.fullmatch(names[0]))
        # We cannot tell a wrapper's options from the program that it runs, so any word may be the program.
        programs = names if wraps else names[:1]
        if any(_is_operator_command(name, names[at + 1 : at + 9]) for at, name in enumerate(programs)):
            raise Blocked(_OPERATORS_ONLY)
        if _changes_settings(command, words, programs, cwd):
            raise Blocked(_NOT_YOURS)
        for inner in _scripts(command, words, programs, before):
            _check_script(inner, cwd, depth + 1)
        if command.words[:1] == ["cd"] and len(command.words) > 1:
            cwd = files.located(command.words[-1], cwd)
        before = command


def _without_reader(words: list[str]) -> list[str]:
    """The words, or an empty list if the command only reads or prints its arguments."""
    name = words[0].rpartition("/")[2] if words else ""
    in_place = any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in words)
    acts = any(word.startswith(("-exec", "-ok", "-delete", "-fprint")) for word in words)
    reads = name in _READERS or (name == "sed" and not in_place) or (name == "find" and not acts)
    return [] if reads else words


def _is_operator_command(program: str, following: list[str]) -> bool:
    arguments = [word for word in following if not word.startswith("-")]
    inbox = ("ops", "channel-ingress") in itertools.pairwise(arguments[:4])
    if _OURS.fullmatch(program):
        return inbox or (program != "cli" and bool(_FOR_OPERATORS.intersection(arguments[:1])))
    # The program's name is known only when the script runs, as in $(which duduclaw).
    return inbox and any(mark in program for mark in "$`)*?")


def _changes_settings(command: bash.Command, words: list[str], programs: list[str], cwd: Path) -> bool:
    if any(map(_INTERPRETER.fullmatch, programs)) and any(map(files.is_mentioned, words + command.stdin)):
        return True
    # A path may also follow an equals sign, as in dd's of=FILE.
    paths = {*command.writes, *(word.rpartition("=")[2] for word in words[1:])}
    return any(files.is_protected(path, cwd) for path in paths)


def _scripts(
    command: bash.Command, words: list[str], programs: list[str], before: bash.Command
) -> Iterator[str]:
    """The scripts that this command would run, such as the argument of `sh -c`."""
    if evaluators := [at for at, name in enumerate(programs) if name in _EVALUATORS]:
        yield " ".join(itertools.dropwhile(_OPTION_OR_NUMBER.fullmatch, words[evaluators[0] + 1 :]))
        return
    shells = [at for at, name in enumerate(programs) if name in _SHELLS]
    if shells or _TAKE_A_SCRIPT.intersection(programs):
        pairs = itertools.pairwise(word for word in words if word != "--")
        # In `env python -c`, the option is Python's.
        if not any(map(_INTERPRETER.fullmatch, programs)):
            yield from (text for option, text in pairs if _SCRIPT_OPTION.fullmatch(option))
    if shells:
        yield from command.stdin
        if all(word.startswith("-") for word in words[shells[-1] + 1 :]):
            # It has no script of its own, so it reads the pipe.
            yield from before.stdin
            if before.words[:1] in (["echo"], ["printf"]):
                yield " ".join(word for word in before.words[1:] if not word.startswith(("-", "%")))
