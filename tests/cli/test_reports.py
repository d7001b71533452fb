"""What `list`, `status` and `doctor` print, in other time zones and with many accounts or mistakes."""

import re
import threading

from ingress.inbox import quotas
from ingress.inbox.storage.connection import Inbox
from simulator.line.records import answer
from simulator.line.server import Server

LIST = ("ops", "channel-ingress", "list")


def test_a_time_that_list_prints_means_the_same_to_since_and_until(service, user):
    service.configure(general={"timezone": "Asia/Taipei"})
    service.environment["TZ"] = "UTC"
    service.start().ask(user, "hello")
    [printed] = re.findall(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", service.cli(*LIST).stdout)
    found = service.json(*LIST, "--since", printed, "--until", f"{printed}.999999")
    assert len(found["events"]) == 1


def test_status_stays_short_with_many_accounts_and_shows_the_lowest_quota(service):
    with Inbox(service.home) as inbox, inbox.transaction():
        for number in range(200):
            quotas.store(inbox, f"shop-{number}", 200, 199 if number == 150 else 0)
    for number in range(20):
        service.employee(f"bot-{number}", runtime={"provider": "webhook", "url": service.line.url})
    shown = service.cli("status").stdout
    assert "(shop-150): 1 of 200 left" in shown and "195 more" in shown and "15 more" in shown
    assert len(shown.splitlines()) < 20


def test_doctor_names_every_missing_employee(service):
    entries = [
        {"name": name, "channel_token": one.token, "channel_secret": one.secret, "agent_id": name}
        for name in ("bakery", "clinic")
        for one in [service.line.add_account()]
    ]
    service.configure(channels={"line": {"accounts": entries}})
    shown = service.cli("doctor").stdout
    assert "no agents/bakery/agent.toml" in shown and "no agents/clinic/agent.toml" in shown


def test_doctor_does_not_wait_for_one_bot_before_it_asks_the_next(service):
    both_asked = threading.Barrier(2, timeout=30)

    def respond(*_):
        both_asked.wait()
        return answer(200, {})

    server = Server(respond)
    for name in ("one", "two"):
        url = f"http://127.0.0.1:{server.server_address[1]}/{name}"
        service.employee(name, runtime={"provider": "webhook", "url": url})
    findings = service.json("doctor")["findings"]
    server.stop()
    assert [one["level"] for one in findings if one["check"] == "runtime"] == ["ok"] * 3


def test_doctor_finishes_its_report_on_an_inbox_that_lacks_a_table(service):
    with Inbox(service.home):
        pass
    service.sql("DROP TABLE ingress_holds")
    findings = service.json("doctor")["findings"]
    assert [one["level"] for one in findings if one["check"] == "database"] == ["problem"]
    assert "redelivery" in [one["check"] for one in findings]


def test_an_account_with_no_events_is_not_given_those_without_a_destination(service, line, user):
    shop = line.add_account()
    entry = {"name": "shop", "channel_token": shop.token, "channel_secret": shop.secret}
    service.start().ask(user, "hello")
    service.stop()
    service.configure(channels={"line": {"accounts": [entry]}})
    # An event that comes from the edge without its text is stored like this.
    service.sql("UPDATE ingress_events SET account = ''")
    assert service.json(*LIST, "--account", "shop")["events"] == []
