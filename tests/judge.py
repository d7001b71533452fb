"""LINE's own SDK as the outside judge of what we send."""

from linebot.v3.messaging import PushMessageRequest, ReplyMessageRequest, ShowLoadingAnimationRequest

_MODELS = {"reply": ReplyMessageRequest, "push": PushMessageRequest, "loading": ShowLoadingAnimationRequest}


def assert_sdk_accepts(calls):
    """Every reply, push and loading body among the simulator's calls parses, and loses nothing by it."""
    for call in calls:
        if model := _MODELS.get(call.endpoint):
            try:
                parsed = model.from_dict(call.body).to_dict()
            except (ValueError, KeyError, TypeError) as error:
                raise AssertionError(f"the SDK refuses this {call.endpoint}: {error}") from error
            _assert_kept(call.body, parsed, call.endpoint)


def _assert_kept(sent, parsed, path):
    # The SDK drops a field that it does not know, so a misspelt one would otherwise pass.
    if isinstance(sent, dict):
        for name, value in sent.items():
            assert name in parsed, f"the SDK does not know {path}.{name}"
            _assert_kept(value, parsed[name], f"{path}.{name}")
    elif isinstance(sent, list):
        for index, (value, other) in enumerate(zip(sent, parsed, strict=True)):
            _assert_kept(value, other, f"{path}[{index}]")
    else:
        assert sent == parsed, f"the SDK reads {path} as {parsed!r}"
