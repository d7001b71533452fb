"""The tokens that a chat completion is billed for: as its server reports them, or else estimated."""

from typing import Any

import orjson

from workers.runtimes.model import tokens

# About right for Chinese, Japanese and Thai, and a little high for English.
_BYTES_PER_TOKEN = 3
_TOKENS_PER_PICTURE = 1500


def of_completion(messages: list[dict[str, Any]], completion: dict[str, Any]) -> tuple[int, int]:
    """Input and output tokens. Reasoning is billed as output."""
    usage = completion.get("usage")
    if not isinstance(usage, dict):
        usage = {}
    read = tokens(usage, "prompt_tokens") or tokens(usage, "input_tokens")
    written = tokens(usage, "completion_tokens") or tokens(usage, "output_tokens")
    # Most servers count reasoning within the completion. Some count it beside it, or only in the total.
    reasoned = tokens(usage.get("completion_tokens_details"), "reasoning_tokens")
    if reasoned > written:
        written += reasoned
    if total := tokens(usage, "total_tokens"):
        read = read or max(total - written if written else min(total, of_prompt(messages)), 0)
        return read, max(written, total - read)
    return read or of_prompt(messages), written or _estimate(completion.get("choices"))


def of_prompt(messages: list[dict[str, Any]]) -> int:
    count = 0
    for message in messages:
        parts = message["content"] if isinstance(message["content"], list) else [message]
        count += sum(_TOKENS_PER_PICTURE if "image_url" in part else _estimate(part) for part in parts)
    return count


def _estimate(value: object) -> int:
    return len(orjson.dumps(value)) // _BYTES_PER_TOKEN
