"""The pages say in words what the RPC gives as codes."""

import re

from gateway.admin.dashboard import words
from ingress.operations import health
from tests import dashboard


def test_the_replay_page_names_the_account_and_explains_what_it_leaves_out(service, user):
    service.switch(keep_payload_days=1)
    service.start().ask(user, "hello")
    service.ask(user, "/help")
    visitor, admin = dashboard.Visitor(service), dashboard.admin(service)
    page = visitor.post("/replay/preview", account="Default").text
    assert "it is a chat command or a decision" in page
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))
    visitor.post("/replay", **form | {"note": "why", "confirm_duplicate_risk": "on"})
    [started] = admin.rpc("channel_ingress.replays")["replays"]
    assert started["filter"]["account_name"] == "default"
    assert "<dd>default</dd>" in visitor.get("/replay").text
    # A blank filter must not stand for every kept event.
    assert admin.refused("channel_ingress.replay", reason=" ", dry_run=True)["code"] == "no_filter"

    nobody = visitor.post("/forget", user="#0123456789ab", note="asked", confirm="yes").text
    assert "Nothing was found for #0123456789ab" in nobody and "Erased for" not in nobody


def test_the_overview_has_words_for_each_process_that_can_be_down():
    assert {f"{name}_down" for name in health.SINGLE_PROCESSES} <= words.PROBLEMS.keys()
