"""An Admin who keeps chats moving through the RPC, and notes every consent before giving it."""

import random
from contextlib import suppress

import requests

from tests.chaos.checker import PARKED
from tests.chaos.ledger import Act, now

EMAIL, PASSWORD = "operator@example.com", "a long enough password"


class Operator:
    pause = 0.2

    def __init__(self, stage):
        self._stage = stage
        self._http = requests.Session()
        self._http.trust_env = False

    def work(self):
        with self._http:
            while not self._stage.closing.wait(self.pause):
                with suppress(requests.RequestException):
                    self._round()

    def _round(self):
        counts = self._call("list", status=PARKED[0]).get("payload", {}).get("counts", {})
        if counts:
            self._stage.backlog = counts["ready"] + counts["quarantined"]
        for status in filter(counts.get, PARKED):
            for event in reversed(self._call("list", status=status).get("payload", {}).get("events", [])):
                self._stage.ledger.parkings[event["id"]].setdefault(event["reason"], now())
                if action := self._choose(event):
                    self._resolve(event, action)

    def _choose(self, event):
        """Whatever blocks a chat is dealt with. Some of the rest is left, to be found parked at the end."""
        dice = random.Random(f"{self._stage.seed} {event['seq']} {event['revision']}")
        if event["reason"] == "awaiting_pickup":
            return None
        blocks = event["status"] in ("uncertain", "quarantined")
        return dice.choice(event["actions"] + [None] * (not blocks))

    def _resolve(self, event, action, risk=False):
        """The duplicate risk is confirmed only when the service says that there is one."""
        ledger = self._stage.ledger
        acts, risk = ledger.acts[event["id"]], risk or action == "rerun"
        # A restore brings old revisions back, so while one is under way each request is a consent of its own.
        period = now() if ledger.restore_steps % 2 else ledger.restore_steps
        key = (period, event["revision"], action, risk)
        # An earlier request whose response was lost may yet be applied, so it keeps its own entry.
        first = key not in acts or acts[key].refused
        if first:
            acts[key] = Act(action, now(), risk)
        response = self._call(
            "resolve",
            ingress_id=event["id"],
            expected_revision=event["revision"],
            expected_attempt=event["attempt"],
            action=action,
            note="chaos",
            confirm_duplicate_risk=risk,
        )
        if response.get("ok"):
            acts[key].confirmed = now()
            self._stage.count(f"operator's {action}")
        elif first and response:
            acts[key].refused = True
        if response.get("error", {}).get("code") == "confirmation_required":
            self._resolve(event, action, risk=True)

    def _call(self, method, **params):
        return self._rpc(f"channel_ingress.{method}", **params)

    def _rpc(self, method, **params):
        """Empty if the service could not say whether it acted."""
        url = f"{self._stage.admin_url}/api"
        request = {"method": method, "params": params}
        response = self._http.post(f"{url}/rpc", json=request, timeout=30)
        if response.status_code == 401:
            login = self._http.post(f"{url}/login", json={"email": EMAIL, "password": PASSWORD}, timeout=30)
            self._http.headers["Authorization"] = f"Bearer {login.json().get('access_token')}"
        return response.json() if response.status_code != 401 and response.status_code < 500 else {}
