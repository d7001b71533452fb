"""The guarantees, held against the ledger alone. Nothing of the service is imported here."""

from collections import Counter, defaultdict
from operator import attrgetter
from typing import NamedTuple

from tests.chaos.ledger import PART

PARKED = ("uncertain", "quarantined", "undelivered", "failed_before_dispatch")
# This employee has safe_to_repeat, which allows each run two more.
REPEATER = "repeater"
# A bot knows its event by the reply token alone, so a reply from an earlier run may serve a later one.
BOT = "bot"
CLERK = "clerk"
# The model that has vision.
SEES_PHOTOS = "bob"
CANNOT_READ = "I cannot read that."
# How far from a cut of its connections a model's turn may have been hit by it.
_CUT_SECONDS = 1


class Violation(NamedTuple):
    rule: str
    detail: str


def check(ledger):
    return Checker(ledger).violations()


class Checker:
    def __init__(self, ledger):
        self.ledger = ledger
        self.ids_by_seq = {event["seq"]: ingress_id for ingress_id, event in ledger.listed.items()}
        self.turns_of = defaultdict(list)
        # A server that hangs records a turn only when it wakes, and so out of order.
        self.turns = sorted(ledger.turns, key=attrgetter("started"))
        for turn in self.turns:
            for tag in turn.tags:
                self.turns_of[tag].append(turn)
        # Each with its turn's number, its turn and its part.
        self.answers = [
            (shown, int(found[1]), ledger.turns[int(found[1])], int(found[2]))
            for shown in ledger.shown
            if (found := PART.match(shown.text)) and ledger.turns[int(found[1])].tags
        ]
        parts = defaultdict(set)
        for _, number, _, part in self.answers:
            parts[number].add(part)
        whole = [ledger.turns[number] for number in parts if len(parts[number]) == ledger.turns[number].parts]
        self.answered = {tag for turn in whole for tag in turn.tags}

    def rules(self):
        rules = (self.lost, self.ran_twice, self.shown_twice, self.order, self.wrong_chat)
        return (*rules, self.authority, self.fencing, self.integrity)

    def violations(self):
        return [Violation(rule.__name__, detail) for rule in self.rules() for detail in rule()]

    def fate(self, message):
        """What became of an acknowledged message; None if nobody can say."""
        if message.tag in self.answered:
            return "answered"
        if message.unsend_id:
            return "unsent"
        event = self._event(message)
        if event.get("status") in PARKED:
            return "parked"
        if event.get("status") == "closed" and self._acts(message, "close"):
            return "closed by the operator"
        if event.get("reason") == "with_staff" and message.chat in self.ledger.asked_for_staff:
            return "with staff"
        if event.get("reason") == "attachment_unreadable" and self._was_told(message):
            return "told that its employee cannot read it"
        if self._is_photo_of_a_released_burst(message):
            return "its burst was answered by an employee that cannot see photos"
        during = self._authorities(message.chat, message.posted, float("inf"))
        if event.get("reason") == "access_denied" and any(one.employee is None for one in during):
            return "sender blocked"
        return None

    def lost(self):
        """Every acknowledged message is answered, or visibly parked, or was closed by the operator."""
        for message in self.ledger.messages.values():
            if message.acknowledged and not self.fate(message):
                status, reason = map(self._event(message).get, ("status", "reason"))
                yield f"{self._name(message)} has no answer, and is {status} {reason}"

    def ran_twice(self):
        """Each run beyond the first follows a consent of its own."""
        for tag, turns in self.turns_of.items():
            message = self.ledger.messages[tag]
            counted = [one for one in turns if not (one.refused_by_fallback or self._was_cut_off(one))]
            for count, turn in enumerate(counted, 1):
                # A repeat may be refused before it starts. The Admin's retry of it then begins a new run.
                consents = ("rerun", "release", *(["retry"] if turn.employee == REPEATER else []))
                runs = 1 + len(self._acts(message, *consents, before=turn.started))
                if count > runs * (3 if turn.employee == REPEATER else 1):
                    yield f"{self._name(message)} ran {count} times with consent to {runs}"

    def shown_twice(self):
        """Without consent a user sees one answer to a message, and each part of it once."""
        times = Counter()
        for shown, _, turn, part in self.answers:
            for tag in turn.tags:
                times[tag, part] += 1
                message = self.ledger.messages[tag]
                acts = self._acts(message, "rerun", "resend", "release", before=shown.at)
                if times[tag, part] > 1 + sum(act.duplicate_risk for act in acts):
                    yield f"{self._name(message)} was answered {times[tag, part]} times"

    def order(self):
        """A chat's messages first run, and are answered, in the order in which they were accepted.

        Only one that an operator has acted on, or whose answer is picked up, may come after a later one.
        """
        messages, ran, furthest = self.ledger.messages, set(), {}

        def overtaken(stage, message, at, part=0):
            place = (message.position, part)
            furthest[stage, message.chat] = ahead = max(place, furthest.get((stage, message.chat), place))
            actions = ("close", "retry", "rerun", "resend", "release")
            return ahead > place and not self._acts(message, *actions, before=at)

        for turn in self.turns:
            for tag in turn.tags:
                if tag not in ran and overtaken("run", messages[tag], turn.started):
                    yield f"{self._name(messages[tag])} first ran after a later message"
                ran.add(tag)
        for shown, _, turn, part in self.answers:
            picked_up = shown.reply_token not in (None, *(messages[tag].reply_token for tag in turn.tags))
            if overtaken("answer", messages[turn.tags[0]], shown.at, part) and not picked_up:
                yield f"{self._name(messages[turn.tags[0]])} was answered after a later message"

    def wrong_chat(self):
        for shown, _, turn, _ in self.answers:
            for message in map(self.ledger.messages.get, turn.tags):
                if message.chat != shown.chat:
                    yield f"the answer to {self._name(message)} went to another chat"
                elif message.account and message.account != shown.account:
                    yield f"the answer to {self._name(message)} came from another account"

    def authority(self):
        """A message runs, and its answer goes out, only under settings that stood before its first turn."""
        for turn in self.ledger.turns:
            for message in map(self.ledger.messages.get, turn.tags):
                routed = {one.employee for one in self._granted(message, turn)}
                if turn.employee not in routed and not self._unsure(message.posted, turn.started):
                    yield f"{self._name(message)} was run by {turn.employee}, not by {routed}"
        for shown, _, turn, _ in self.answers:
            for message in map(self.ledger.messages.get, turn.tags):
                # An earlier run's reply may serve a later one, if the event was forwarded to the bot again.
                runs = [turn, *self._later_runs_of_bot(message, turn, before=shown.at)]
                granted = {(one.employee, one.version) for run in runs for one in self._granted(message, run)}
                # The check before sending can only have come between the turn's end and the sending.
                sending = self._authorities(message.chat, turn.ended, shown.at)
                same = any((one.employee, one.version) in granted for one in sending)
                if not same and not self._unsure(message.posted, shown.at):
                    yield f"{self._name(message)} was answered under changed authority"

    def fencing(self):
        """A turn that was still running when the operator closed or reran its event shows nothing."""
        for _, number, turn, _ in self.answers:
            message = self.ledger.messages[turn.tags[0]]
            actions = ("close",) if turn.employee == BOT else ("close", "rerun", "release")
            # A restore may separate messages that once shared a turn, so only this event's acts count.
            for act in self._acts_on({message.ingress_id, self._leader_id(message)}, actions):
                if turn.started < act.asked and act.confirmed < turn.ended:
                    yield f"turn {number} answered {self._name(message)} after the operator's {act.action}"

    def integrity(self):
        if self.ledger.integrity != "ok":
            yield self.ledger.integrity

    def _is_photo_of_a_released_burst(self, message):
        """A release may give a merged burst to an employee without vision, which answers the burst's text."""
        is_photo = self.ledger.listed.get(message.ingress_id, {}).get("kind") == "image"
        if not (is_photo and self._acts(message, "release")):
            return False
        return self._event(message).get("agent") != SEES_PHOTOS and any(
            one.tag in self.answered for one in self._burst(message)
        )

    def _burst(self, message):
        """The message, and those that were merged with it."""
        leader_id = self._leader_id(message)
        return [one for one in self.ledger.messages.values() if self._leader_id(one) == leader_id]

    def _leader_id(self, message):
        """A merged message shares the fate of the one that it was merged into."""
        event = self.ledger.listed.get(message.ingress_id, {})
        if event.get("status") != "merged":
            return message.ingress_id
        return self.ids_by_seq[event["merged_into"]]

    def _event(self, message):
        return self.ledger.listed.get(self._leader_id(message), {})

    def _acts(self, message, *actions, before=float("inf")):
        """A consent covers every message that shared a turn with its event."""
        leaders = [self.ledger.messages[turn.tags[0]] for turn in self.turns_of[message.tag]]
        ids = {self._leader_id(message), *(one.ingress_id for one in (message, *leaders))}
        return self._acts_on(ids, actions, before)

    def _acts_on(self, ids, actions, before=float("inf")):
        acts = [act for ingress_id in ids for act in self.ledger.acts.get(ingress_id, {}).values()]
        return [act for act in acts if act.action in actions and act.asked < before and not act.refused]

    def _granted(self, message, turn):
        """A release takes a new snapshot, of the settings of its own moment."""
        spans = [(message.posted, self.turns_of[message.tag][0].started)]
        if "restored_from_backup" in self.ledger.parkings[message.ingress_id]:
            # The backup may be older than the event's snapshot.
            spans = [(message.posted, turn.started)]
        spans += [(act.asked, act.confirmed) for act in self._acts(message, "release", before=turn.started)]
        return [one for span in spans for one in self._authorities(message.chat, *span)]

    def _later_runs_of_bot(self, message, turn, before):
        turns = self.turns_of[message.tag] if turn.employee == BOT else []
        return [one for one in turns if one.employee == BOT and turn.started < one.started < before]

    def _was_told(self, message):
        return any(
            one.chat == message.chat and one.text == CANNOT_READ and one.at > message.posted
            for one in self.ledger.shown
        )

    def _was_cut_off(self, turn):
        """A model without tools has had no effect, so it is asked again if its connection breaks."""
        cuts = (at for employee, at in self.ledger.cuts if employee == turn.employee not in (BOT, CLERK))
        return any(turn.started - _CUT_SECONDS < at < turn.ended + _CUT_SECONDS for at in cuts)

    def _authorities(self, chat, since, until):
        return [one for one in self.ledger.authorities[chat] if one.since <= until and since <= one.until]

    def _unsure(self, since, until):
        return any(began <= until and since <= ended for began, ended in self.ledger.anything_goes)

    def _name(self, message):
        return f"{message.tag} ({message.ingress_id[:12]})"
