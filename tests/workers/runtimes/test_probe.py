"""Telling a runtime's errors apart, and going round a server that is down."""

import threading

import pytest

from ingress.config.schema import Unreadable
from tests.workers.runtimes.turns import completion, make_turn, serving
from workers.runtimes import command, openai_compat, probe
from workers.runtimes.base import RuntimeUnavailable, TurnFailed

TOO_LARGE = "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 41000."


def error(status, /, **fields):
    return status, {}, {"error": fields}


@pytest.mark.parametrize("provider", ["openai_compat", "claude"])
def test_a_probe_names_the_cause(tmp_path, provider):
    responses = [
        (completion("."), None),
        (error(400, message="This model cannot chat."), None if provider == "claude" else "request_refused"),
        (error(401, code="invalid_api_key"), "key_rejected"),
        (error(400, message="API key not valid. Please pass a valid API key."), "key_rejected"),
        (error(429, type="insufficient_quota", message="You exceeded your current quota"), "no_credit"),
        (error(400, message="Your credit balance is too low to access the API."), "no_credit"),
        (error(402), "no_credit"),
        (error(429, status="RESOURCE_EXHAUSTED", message="You exceeded your current quota"), "rate_limited"),
        (error(429, message="Rate limit reached: Limit 30000, Used 29990, Requested 20."), "rate_limited"),
        (error(404, code="model_not_found"), "unknown_model"),
        (error(404, message='model "lama" not found, try pulling it first'), "unknown_model"),
        (error(404, type="not_found_error", message="model: claude-x"), "unknown_model"),
        ((404, {}, b"<h1>Not Found</h1>"), "not_found"),
        (error(529), "overloaded"),
    ]
    with serving(lambda _: server.response) as server:
        runtime = {"provider": provider, "url": server.url, "api_key": "k", "command": ["true"]}
        employee = make_turn(tmp_path, runtime=runtime, model={"preferred": "a-model"}).employee
        for server.response, cause in responses:
            found = probe.problem(employee, str, None, 10)
            assert (found and found.cause) == cause, server.response


def test_a_model_that_refuses_only_the_probes_limits_is_up(tmp_path):
    def respond(request):
        limited = {"max_tokens", "max_completion_tokens"} & request.json.keys()
        return error(400, message="Unsupported parameter") if limited else completion(".")

    with serving(respond) as server:
        employee = make_turn(tmp_path, runtime={"provider": "openai_compat", "url": server.url}).employee
        assert probe.problem(employee, str, None, 10) is None


def test_a_request_over_the_tokens_a_minute_loses_history_and_then_fails_alone(tmp_path):
    with serving(lambda request: server.respond(request)) as server:

        def run(text):
            runtime = {"provider": "openai_compat", "url": server.url}
            return openai_compat.run(make_turn(tmp_path, text, ids=[text], runtime=runtime))

        server.respond = lambda _: completion("ok")
        for text in "1234":
            run(text)
        too_large = error(429, message=TOO_LARGE)
        server.respond = lambda request: too_large if len(request.json["messages"]) > 5 else completion("ok")
        assert run("5") == "ok"
        server.respond = lambda _: too_large
        with pytest.raises(TurnFailed) as caught:
            run("6")
    assert caught.value.cause is None


def test_fallbacks_are_tried_in_order_each_with_its_own_key(tmp_path):
    over = threading.Event()
    with (
        serving(lambda _: error(429, code="insufficient_quota")) as own,
        serving(lambda _: over.wait(30) and None) as hanging,
        serving(lambda _: spare.response) as spare,
    ):
        fallbacks = [{"url": hanging.url}, {"url": spare.url, "api_key": "secret://env/B", "model": "b"}]
        runtime = {"provider": "openai_compat", "url": own.url, "api_key": "a", "headers": {"x-org": "shop"}}
        turn = make_turn(tmp_path, runtime=runtime | {"fallbacks": fallbacks, "timeout_seconds": 9})
        spare.response = completion("ok")
        assert [openai_compat.run(turn), openai_compat.run(turn)] == ["ok", "ok"]
        # The second turn did not wait for those that had just failed.
        assert (len(own.requests), len(hanging.requests)) == (1, 1)
        over.set()
        spare.response = error(500)
        with pytest.raises(RuntimeUnavailable, match="no_credit"):
            openai_compat.run(turn)
    assert own.requests[0].headers["X-Org"] == "shop"
    sent = spare.requests[0]
    assert (sent.json["model"], sent.headers["Authorization"]) == ("b", "Bearer resolved-B")
    assert "X-Org" not in sent.headers and "Authorization" not in hanging.requests[0].headers


def test_a_fallback_that_refuses_a_message_does_not_fail_it(tmp_path):
    with (
        serving(lambda _: own.response) as own,
        serving(lambda _: error(400, message="this model takes no images")) as spare,
    ):
        runtime = {"provider": "openai_compat", "url": own.url, "fallbacks": [{"url": spare.url}]}
        turn = make_turn(tmp_path, runtime=runtime)
        own.response = error(429, code="insufficient_quota")
        with pytest.raises(RuntimeUnavailable, match="no_credit"):
            openai_compat.run(turn)
        # The fallback is now asked first.
        own.response = completion("ok")
        assert openai_compat.run(turn) == "ok"
        assert (len(own.requests), len(spare.requests)) == (2, 2)


def test_a_sandbox_sees_neither_headers_nor_fallbacks(tmp_path):
    runtime = {
        "provider": "openai_compat",
        "command": ["cat", "agent.toml"],
        "url": "http://127.0.0.1:1",
        "headers": {"x-key": "private"},
        "fallbacks": [{"url": "http://private@127.0.0.1:1", "api_key": "private"}],
    }
    shown = command.run(make_turn(tmp_path, runtime=runtime, container={"sandbox_enabled": True}))
    assert "openai_compat" in shown and "private" not in shown


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"headers": "Authorization: x"}, "runtime.headers: must be a table"),
        ({"headers": {"a": 1}}, "must be a quoted string"),
        ({"headers": {"a b": "x"}}, "HTTP does not allow"),
        ({"headers": {"content-length": "1"}}, "cannot set content-length"),
        ({"fallbacks": [{"model": "m"}]}, "url: is required"),
        ({"fallbacks": {"url": "http://127.0.0.1:1"}}, "must be a table"),
        ({"provider": "webhook", "fallbacks": [{"url": "http://127.0.0.1:1"}]}, "only for provider"),
    ],
)
def test_a_mistake_in_these_settings_is_named(tmp_path, more, said):
    with pytest.raises(Unreadable, match=said):
        make_turn(tmp_path, runtime={"provider": "openai_compat", "url": "http://127.0.0.1:1", **more})
