"""A model and a bot that a test can break and mend."""

from contextlib import contextmanager

from tests.service import wait_for
from tests.workers.runtimes.turns import completion, serving, unlabelled


def said(request):
    """The text of a real request, or None for a probe."""
    body = request.json
    if "events" in body:
        return body["events"][0]["message"]["text"] if body["events"] else None
    return (
        None
        if {"max_tokens", "max_completion_tokens"} & body.keys()
        else unlabelled(body["messages"][-1]["content"])
    )


@contextmanager
def runtime(service, provider, **settings):
    """Its `fault(request)` gives the response, or None to answer well. `handled` has what it answered."""

    def respond(request):
        if response := server.fault(request):
            return response
        if text := said(request):
            server.handled.append(text)
        return completion("ok")

    with serving(respond) as server:
        server.fault, server.handled = lambda _: None, []
        service.employee(runtime={"provider": provider, "url": server.url, **settings})
        yield server


def wait_for_cause(service, cause):
    wait_for(lambda: service.sql("SELECT 1 FROM ingress_holds WHERE cause = ? AND lifted_at IS NULL", cause))


def wait_until_held(service, count):
    wait_for(lambda: len(service.sql("SELECT 1 FROM ingress_events WHERE held_for IS NOT NULL")) == count)


def hurry(service, condition):
    """Run both clocks fast until the condition holds."""
    return service.hurry(lambda: condition() or service.step_clock(0.1))
