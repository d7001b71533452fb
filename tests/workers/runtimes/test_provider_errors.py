"""Providers' own wordings for their errors, and what is done about each."""

import pytest

from ingress.conversations.history import History
from ingress.conversations.message import Message
from tests.service import wait_for
from tests.workers.outage_peers import runtime
from tests.workers.runtimes.test_probe import error
from tests.workers.runtimes.turns import SESSION, completion, make_turn, serving
from workers.runtimes import openai_compat, probe
from workers.runtimes.base import TurnFailed

EXHAUSTED = {"status": "RESOURCE_EXHAUSTED"}
# By provider: the status, the message, any other fields, and the cause.
OUTAGES = {
    "OpenAI": [(400, "you must provide a model parameter", {}, "unknown_model")],
    "Anthropic": [
        (400, "You have reached your specified API usage limits.", {}, "no_credit"),
        (400, "You have reached your specified workspace API usage limits.", {}, "no_credit"),
        (429, "", {"details": {"error_code": "enforced_spend_limit_reached"}}, "no_credit"),
        (429, "This request would exceed the rate limit for your organization.", {}, "rate_limited"),
        (400, "This organization has been disabled.", {}, "key_rejected"),
    ],
    "Gemini": [
        (400, "Please pass a valid API key", {}, "key_rejected"),
        (429, "Your prepayment credits are depleted.", EXHAUSTED, "no_credit"),
        (429, "Your project has exceeded its monthly spending cap.", EXHAUSTED, "no_credit"),
        (429, "Resource has been exhausted (e.g. check quota).", EXHAUSTED, "rate_limited"),
        (400, "User location is not supported for the API use.", {}, "misconfigured"),
    ],
    "OpenRouter": [
        (403, "Key limit exceeded (total limit).", {}, "no_credit"),
        (402, "This request requires more credits, or fewer max_tokens.", {}, "no_credit"),
        (404, "No endpoints found for acme/large.", {}, "unknown_model"),
    ],
    "Ollama": [
        (400, "model is required", {}, "unknown_model"),
        (500, "model requires more system memory (5.3 GiB) than is available (3.3 GiB)", {}, "server_error"),
    ],
    "vLLM": [(404, "The model `large` does not exist.", {}, "unknown_model")],
}
# Each is about what one request holds, so the server is not down.
REFUSALS = [
    (400, "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it"),
    (200, "The input token count (134123) exceeds the maximum number of tokens allowed (131072)."),
    (200, "The decoder prompt (length 5951) is longer than the maximum model length of 4096."),
    (403, 'acme/large requires moderation on Acme. Your input was flagged for "harassment"'),
]


def test_each_wording_of_an_outage_names_its_cause(tmp_path):
    with serving(lambda _: server.response) as server:
        employee = make_turn(tmp_path, runtime={"provider": "openai_compat", "url": server.url}).employee
        wrong = []
        for provider, outages in OUTAGES.items():
            for status, message, fields, cause in outages:
                server.response = error(status, message=message, **fields)
                found = probe.problem(employee, str, None, 10)
                if (found and found.cause) != cause:
                    wrong.append((provider, message, found))
    assert wrong == []


@pytest.mark.parametrize(("status", "message"), REFUSALS)
def test_an_unanswered_message_that_the_model_refuses_does_not_fail_the_next(tmp_path, status, message):
    def respond(request):
        return error(status, message=message) if "REFUSED" in str(request.json) else completion("ok")

    with serving(respond) as server:
        settings = {"provider": "openai_compat", "url": server.url}
        bad = make_turn(tmp_path, "REFUSED", runtime=settings)
        with pytest.raises(TurnFailed) as caught:
            openai_compat.run(bad)
        assert (caught.value.cause, len(server.requests)) == (None, 1)
        # A transcript keeps the message of a failed turn, and a handover keeps those that staff answer.
        with History(bad.home) as history:
            history.record(SESSION, "assistant", [Message("customer", "REFUSED", written_at=1, event="e")])
        assert openai_compat.run(make_turn(tmp_path, "next", runtime=settings)) == "ok"


def test_a_rate_limit_that_only_a_long_request_keeps_meeting_shortens_the_history(service, line, user):
    # Gemini does not say how many tokens were asked for, so this reads like any other rate limit.
    limited = error(429, message="Quota exceeded for metric: input_token_count, limit: 15000", **EXHAUSTED)
    with runtime(service, "openai_compat") as model:
        service.start().ask(user, "one")
        model.fault = lambda request: len(request.json["messages"]) > 2 and limited
        event = service.say(user, "two")

        def skip_backoff():
            row = service.row(event)
            service.step_clock(max(0, (row["retry_at"] or 0) - service.now()))
            return row["status"] == "completed"

        wait_for(skip_backoff)
    assert model.handled == ["one", "two"]
    # A rate limit that soon passes costs no history.
    assert service.row(event)["attempt"] >= 6


def test_the_operator_hears_of_a_dead_key_that_a_fallback_makes_up_for(service, user):
    with (
        serving(lambda _: completion("ok")) as spare,
        runtime(service, "openai_compat", fallbacks=[{"url": spare.url}]) as own,
    ):
        own.fault = lambda _: error(401)
        assert service.start().ask(user, "hi") == "ok"
        (alert,) = wait_for(lambda: service.logged("channel_ingress_fallback"))
    assert "reason=key_rejected" in alert and "agent=assistant" in alert
