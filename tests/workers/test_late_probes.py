"""A probe that is answered only after its outage has ended."""

import threading

from tests.workers.outage_peers import runtime, said, wait_until_held

DOWN = (503, {}, b"")


def test_its_success_does_not_end_the_next_outage(service, line):
    hanging, release = [], threading.Event()

    def hang_on_one_probe(request):
        if not (hanging or said(request)):
            hanging.append(request)
            release.wait(60)

    with runtime(service, "webhook") as bot:
        bot.fault = lambda _: DOWN
        first = service.start().say(line.user(), "first")
        wait_until_held(service, 1)
        bot.fault = hang_on_one_probe
        service.hurry(lambda: service.row(first)["status"] == "completed")

        bot.fault = lambda _: DOWN
        service.say(line.user(), "second")
        wait_until_held(service, 1)
        release.set()
        probes = len(bot.requests)
        service.hurry(lambda: len(bot.requests) >= probes + 3)
    assert len(service.logged("runtime_up")) == 1
