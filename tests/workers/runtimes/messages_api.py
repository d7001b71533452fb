"""A scripted Messages API, and Claude Code installed from its makers' package."""

import json
import os
import subprocess

from tests.workers.runtimes.turns import serving

VERSION = os.environ.get("CLAUDE_CODE_VERSION", "2.1.358")


def install_claude_code(base):
    """Never the machine's own copy, which may be signed in."""
    folder = base / "claude-code"
    if not folder.exists():
        package = f"@anthropic-ai/claude-code@{VERSION}"
        subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, package], check=True)
    return folder / "node_modules/.bin/claude"


def stream(step, number=0):
    """One response: a text, or a tool's name and input. It uses 10 tokens in and 5 out."""
    if isinstance(step, str):
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}, "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step[0], "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}, "tool_use"
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    events = {
        "message_start": {
            "message": {**message, "content": [], "usage": {"input_tokens": 10, "output_tokens": 1}}
        },
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}},
        "message_stop": {},
    }
    body = "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events.items()
    )
    return 200, {"Content-Type": "text/event-stream"}, body.encode()


def scripted(*steps):
    responses = iter([stream(step, number) for number, step in enumerate(steps)])
    return serving(lambda _: next(responses))


def tool_results(server):
    """What the model was told of each tool call, in order."""
    contents = [message["content"] for message in server.requests[-1].json["messages"]]
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    return [str(block["content"]) for block in blocks if block["type"] == "tool_result"]


def bash(command):
    return "Bash", {"command": command}
