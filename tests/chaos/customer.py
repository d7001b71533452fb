"""The checker's rules for what customers, and those who receive copies and alerts, are left with."""

from collections import Counter, defaultdict

from tests.chaos.checker import BOT, CLERK, PARKED, Checker

BUTTON = "Still working."
_COLLECTED_BY_A_TAP = ("awaiting_pickup", "push_quota_exceeded")
_AUTHORITY_CHANGED = ("account_route_authorization_changed", "authorization_changed_before_delivery")


class CustomerChecker(Checker):
    """For a run that has ended in calm, in which customers have tapped and the alerts have had time to go."""

    def rules(self):
        own = (self.unanswered, self.needless, self.silence, self.unsend, self.consent)
        return (*super().rules(), *own, self.attachment, self.copies, self.handover)

    def unanswered(self):
        """A message that is still parked waits for a person, who is offered something to do about it."""
        for message in self._with_fate("parked"):
            event = self._event(message)
            if event["reason"] in _COLLECTED_BY_A_TAP or not event["actions"]:
                yield f"{self._name(message)} is {event['reason']}, which no consent will end"

    def needless(self):
        """Nobody is asked to consent because of a harmless edit, a renewed token or a model's outage."""
        for message in self.ledger.messages.values():
            for reason, seen in self.ledger.parkings[message.ingress_id].items():
                during = self._authorities(message.chat, message.posted, seen)
                if reason in _AUTHORITY_CHANGED:
                    has_cause = len(during) > 1 or self._unsure(message.posted, seen)
                elif reason == "turn_failed" and not {one.employee for one in during} & {BOT, CLERK}:
                    # A model without vision sees only a burst's text, and its failure parks the photo too.
                    failed = self.ledger.failed_calls.intersection(one.tag for one in self._burst(message))
                    has_cause = failed or message.secret
                    has_cause = has_cause or any(map(self._was_cut_off, self.turns_of[message.tag]))
                else:
                    continue
                if not has_cause:
                    yield f"{self._name(message)} was parked as {reason} without cause"

    def silence(self):
        """Whoever goes without an answer has a button that fetches it, or the operator has been told."""
        ledger, told = self.ledger, defaultdict(float)
        for shown in ledger.shown:
            if shown.text == BUTTON or (shown.text.startswith("turn ") and " part 0 z" in shown.text[:30]):
                told[shown.chat] = shown.at
        for message in ledger.messages.values():
            if (
                "awaiting_pickup" in ledger.parkings[message.ingress_id]
                and told[message.chat] < message.posted
            ):
                yield f"the answer to {self._name(message)} waited for a tap, and there was no button"
        owed = defaultdict(dict)
        for message in self._with_fate("parked"):
            if (reason := self._event(message)["reason"]) not in ("awaiting_pickup", "pickup_expired"):
                owed[reason][self._leader_id(message)] = message.posted
        reported = Counter()
        for entry in ledger.feed:
            reported[entry.get("reason")] += entry.get("count", 0)
        for reason, events in owed.items():
            if reported[reason] < len(events):
                yield f"{len(events)} events are {reason}, and the feed reports {reported[reason]}"
            # A notification has room for three entries, and points to the feed for the others.
            elif not self._alerted((f"[{reason}]", "more, in the dashboard"), max(events.values())):
                yield f"the alert channel has not heard of the latest {reason}"
        called = {entry.get("conversation") for entry in ledger.feed if entry.get("reason") == "keyword"}
        for message in self._with_fate("with staff"):
            if ledger.listed[message.ingress_id]["conversation"] not in called:
                yield f"{self._name(message)} was left to staff, who were not called"
        for cause, began, ended in ledger.outages:
            if not self._alerted((f"[{cause}]",), began, ended):
                yield f"customers waited {ended - began:.0f} s because of {cause}, with no alert"

    def unsend(self):
        """A message that was taken back is in no file, and in no turn that was put together afterwards."""
        for message in self.ledger.messages.values():
            if message.unsent and message.unsend_id not in self.ledger.forgotten:
                if files := self.ledger.secrets_found.get(message.secret):
                    yield f"{self._name(message)} was unsent, and is still in {files}"
                for turn in self.turns_of[message.tag]:
                    if self.ledger.messages[turn.tags[-1]].posted > message.unsent:
                        yield f"{self._name(message)} was given to a turn after it was unsent"

    def consent(self):
        """A turn hears yes only after its own user has tapped Approve on its own card."""
        for number, turn in enumerate(self.ledger.turns):
            if turn.approved and number not in self.ledger.approvals:
                yield f"turn {number} was approved, but not by its user"

    def attachment(self):
        for number, turn in enumerate(self.ledger.turns):
            if not turn.whole_files:
                yield f"turn {number} was given a file that is not what its user sent"

    def copies(self):
        """The receiver gets every message that was not unsent, in its chat's order and without its token."""
        by_event = {message.event_id: message for message in self.ledger.messages.values()}
        received, furthest = set(), {}
        for copy in self.ledger.copies:
            if (message := by_event.get(copy.event_id)) and message.tag not in received:
                received.add(message.tag)
                # Its unsend withdrew the copy, and a backup from before the unsend brought it back.
                if message.unsend_id in self.ledger.forgotten:
                    continue
                if furthest.get(message.chat, -1) > message.position:
                    yield f"{self._name(message)} was copied after a later message"
                furthest[message.chat] = message.position
            if copy.has_token:
                yield "a copy has a reply token"
        for message in by_event.values():
            if message.acknowledged and not message.secret and message.tag not in received:
                yield f"{self._name(message)} was never copied"

    def handover(self):
        """No turn starts while staff have the chat, and what they write is shown once, in that chat."""
        ledger = self.ledger
        for turn in filter(lambda turn: turn.tags, ledger.turns):
            message = ledger.messages[turn.tags[-1]]
            if any(
                since < message.posted and turn.started < until
                for since, until in ledger.with_staff[message.chat]
            ):
                yield f"{self._name(message)} was run while staff had its chat"
        shown = Counter((one.text, one.chat) for one in ledger.shown if one.text in ledger.from_staff)
        for text, chat in shown:
            if chat != ledger.from_staff[text].chat:
                yield f"{text} went to another chat"
        for text, message in ledger.from_staff.items():
            if message.ingress_id and message.ingress_id not in ledger.forgotten:
                acts = [act for act in ledger.acts[message.ingress_id].values() if not act.refused]
                may_be_unsent = ledger.listed.get(message.ingress_id, {}).get("status") in PARKED or any(
                    act.action == "close" for act in acts
                )
                times = shown[text, message.chat]
                if times > 1 + sum(act.duplicate_risk for act in acts) or not (times or may_be_unsent):
                    yield f"{text} ({message.ingress_id[:12]}) was shown {times} times"

    def _with_fate(self, fate):
        return [one for one in self.ledger.messages.values() if one.acknowledged and self.fate(one) == fate]

    def _alerted(self, phrases, since, until=float("inf")):
        alerts = (alert for alert in self.ledger.alerts if since <= alert.at <= until)
        return any(phrase in alert.text for alert in alerts for phrase in phrases)
