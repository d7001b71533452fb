"""The `claude` runtime: Claude Code, headless, driven through its stream-json interface."""

import itertools
import shlex
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import orjson

from ingress.config.employee import Employee
from ingress.config.messages import USING_TOOL
from ingress.platform import clock
from workers.runtimes import child, claude_launcher, model
from workers.runtimes.base import RuntimeUnavailable, Turn, TurnFailed
from workers.runtimes.claude_proxy import Proxy
from workers.runtimes.claude_tools import Tools
from workers.runtimes.prompt import Exchange, Said
from workers.runtimes.workspace import workspace

# A progress notice costs a Push, so none is sent for a turn shorter than this.
QUIET_SECONDS = 30

# A line may carry a picture that a tool read.
_MAX_LINE_BYTES = 64 << 20

# Cents for a million input and output tokens. They are on the high side, so that a budget stops early.
_ASSUMED_PRICES = (500, 2500)

# -I keeps the employee's folder off Python's path. Claude Code lets a tool run after any status but 2.
_GUARD = shlex.join([sys.executable, "-I", "-m", "cli", "hook", "agent-file-guard"]) + " || exit 2"

_VARIABLES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # Memory would carry one conversation into another.
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    # All processes of a turn are killed when it answers, so a background task could never finish.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    # Otherwise `@../../config.toml` in a user's message makes Claude Code read that file, even without tools.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
}

_SETTING = "You are answering a person in a LINE chat. Your last message is sent to them as plain text."
_DELIVERING = "Your folder is {}. To hand over a file in it, put 📎DELIVER:<path> on a line of its own."


def run(turn: Turn) -> str:
    return model.converse(turn, _complete)


def program(employee: Employee) -> Path:
    runtime = employee.settings.runtime
    if not (runtime.api_key or runtime.url):
        raise RuntimeUnavailable('agent.toml: provider "claude" needs api_key')
    return child.find_program(employee, runtime.command[0] if runtime.command else "claude")


def _complete(turn: Turn, earlier: list[Exchange], said: Said) -> str:
    claude, tools = program(turn.employee), Tools(turn.employee.settings.capabilities)
    first: dict[str, Any] = {}
    result: dict[str, Any] = {}
    with workspace(turn.home) as folder, closing(Proxy(turn)) as proxy:
        launcher_fd = proxy.launcher_end.fileno()
        launcher = [sys.executable, "-I", "-S", claude_launcher.__file__, str(launcher_fd)]
        argv = [*launcher, str(claude), *_arguments(turn.employee, tools, folder)]
        # A home of its own, so that neither the operator's login nor another turn's files are found.
        (scratch := folder / "home").mkdir()
        variables = {
            **_VARIABLES,
            "ANTHROPIC_API_KEY": proxy.token,
            "HOME": str(scratch),
            "TMPDIR": str(scratch),
        }
        try:
            with child.start(
                turn, folder, argv, variables=variables, programs=[claude], pass_fds=[launcher_fd]
            ) as process:
                proxy.serve(give_up=process.kill)
                process.send(_line(_prompt(turn, earlier, said)))
                messages = _messages(process)
                first = next(messages, {})
                result = _follow(turn, tools, process, _rejoined(itertools.chain([first], messages)))
                return _answer(result)
        except TurnFailed as error:
            raise _explain(error, proxy, spoke=bool(first)) from None
        finally:
            if proxy.started:
                _spend(turn, *proxy.tokens(), result.get("total_cost_usd"))


def _explain(error: TurnFailed, proxy: Proxy, *, spoke: bool) -> RuntimeUnavailable | TurnFailed:
    """What the requests to the model say about a run that has failed."""
    if proxy.failure and proxy.answered:
        return TurnFailed(str(error), proxy.failure.cause)
    if isinstance(proxy.failure, TurnFailed):
        proxy.failure.harmless = True
    if proxy.failure:
        return proxy.failure
    # Once Claude Code has written output, the message may be the cause, and retrying would block the chat.
    if proxy.started or spoke:
        return error
    return RuntimeUnavailable(f"Claude Code did not start: {error}")


def _report_tool(turn: Turn, name: str) -> None:
    if notice := turn.wording.say(USING_TOOL, tool=name):
        turn.controls.progress(notice)


def _spend(turn: Turn, read: int, written: int, dollars: float | None) -> None:
    """Claude Code reports its cost only at the end, and a turn that is stopped earlier is billed too."""
    settings = turn.employee.settings
    cents = dollars * 100 if dollars else None
    if cents is None and settings.budget.is_limited and not settings.model.has_prices:
        cents = (read * _ASSUMED_PRICES[0] + written * _ASSUMED_PRICES[1]) / 1e6
    turn.controls.spend(read, written, cents)


def _answer(result: dict[str, Any]) -> str:
    if result.get("stop_reason") in ("max_tokens", "model_context_window_exceeded"):
        raise TurnFailed(model.CUT_OFF)
    if result.get("is_error") or not isinstance(answer := result.get("result"), str):
        status = result.get("api_error_status")
        raise TurnFailed(f"HTTP {status}" if isinstance(status, int) else "Claude Code ended with an error")
    return answer


def _arguments(employee: Employee, tools: Tools, folder: Path) -> list[str]:
    # In a file, because anyone on the host can read a command line.
    system = model.system_prompt(
        employee, _SETTING, _DELIVERING.format(employee.folder) if tools.offered else ""
    )
    (folder / "system").write_text(system, encoding="utf-8")
    settings = {
        "permissions": {"allow": tools.allow, "ask": tools.ask, "deny": tools.deny},
        "hooks": {"PreToolUse": [{"matcher": "*", "hooks": [{"type": "command", "command": _GUARD}]}]},
    }
    preferred = employee.settings.model.preferred
    return [
        *employee.settings.runtime.command[1:],
        *("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
        *("--permission-mode", "default", "--permission-prompt-tool", "stdio"),
        *("--tools", ",".join(tools.offered), "--settings", orjson.dumps(settings).decode()),
        # Claude Code loads no settings from files that the employee could have written.
        *("--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"),
        *("--no-session-persistence", "--system-prompt-file", str(folder / "system")),
        *([f"--model={preferred}"] if preferred else []),
    ]


def _prompt(turn: Turn, earlier: list[Exchange], said: Said) -> dict[str, Any]:
    content: list[dict[str, Any]] = []
    if earlier:
        # As JSON, so that no message can pose as an earlier answer.
        chat = orjson.dumps([{"user": asked.text, "you": answer} for asked, answer in earlier]).decode()
        content.append({"type": "text", "text": f"The conversation so far, oldest first:\n{chat}"})
    for number, (asked, _) in enumerate(earlier, 1):
        if asked.photos:
            content += [{"type": "text", "text": f"The images of exchange {number}:"}, *_images(asked)]
    for path in turn.attachments:
        content.append({"type": "text", "text": f"The user's attachment is saved at {path}"})
    content += [*_images(said), {"type": "text", "text": said.text}]
    # client_composed: deliver the text as written, with no slash command and no @ file in it.
    return {"type": "user", "message": {"role": "user", "content": content}, "client_composed": True}


def _images(said: Said) -> list[dict[str, Any]]:
    return [
        {"type": "image", "source": {"type": "base64", "media_type": photo.media_type, "data": photo.base64}}
        for photo in said.photos
    ]


def _follow(
    turn: Turn, tools: Tools, process: child.Child, messages: Iterator[dict[str, Any]]
) -> dict[str, Any]:
    """Answer Claude Code's prompts until it gives its result."""
    quiet_until = clock.steady() + QUIET_SECONDS
    for message in messages:
        match message:
            case {"type": "result"}:
                return message
            case {"type": "control_request", "request_id": request_id, "request": request}:
                if request.get("subtype") == "can_use_tool":
                    reply = {"subtype": "success", "response": tools.decide(turn, request)}
                else:
                    reply = {"subtype": "error", "error": "not supported"}
                process.send(
                    _line({"type": "control_response", "response": {**reply, "request_id": request_id}})
                )
            case {"type": "assistant", "message": {"content": [*_, {"type": "tool_use", "name": name}]}}:
                if name in tools.offered and clock.steady() >= quiet_until:
                    _report_tool(turn, name)
    raise TurnFailed("Claude Code ended without a result")


def _rejoined(messages: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The messages, with a result that holds the whole answer.

    At the token limit Claude Code tells the model to go on, and its result is then only the last piece.
    """
    earlier = latest = ""
    gave_up = False
    for message in messages:
        match message:
            case {"type": "assistant", "error": "max_output_tokens"}:
                gave_up = True
            case {"type": "assistant", "message": {"content": [*blocks]}}:
                latest += "".join(block["text"] for block in blocks if block.get("type") == "text")
            case {"type": "user"}:
                # Claude Code's own request to go on is synthetic. A tool's result is not.
                earlier = earlier + latest if message.get("isSynthetic") else ""
                latest = ""
            case {"type": "result", "is_error": True} if gave_up:
                message["stop_reason"] = "max_tokens"
            case {"type": "result", "result": str(last)}:
                message["result"] = earlier + last
        yield message


def _messages(process: child.Child) -> Iterator[dict[str, Any]]:
    rest = bytearray()
    for chunk in process.output():
        rest += chunk
        if b"\n" in chunk:
            *lines, rest = rest.split(b"\n")
            try:
                yield from map(orjson.loads, filter(None, lines))
            except orjson.JSONDecodeError:
                raise TurnFailed("the program's output is not stream-json") from None
        if len(rest) > _MAX_LINE_BYTES:
            raise TurnFailed(f"a line of output is over {_MAX_LINE_BYTES} bytes")


def _line(message: dict[str, Any]) -> bytes:
    return orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE)
