"""The list of events, and acting on many at once: nothing is applied that a preview did not show."""

from collections import Counter

from gateway.admin.dashboard.visit import NEWEST, Answer, Page, Redirect, Visit
from ingress.inbox import lookup
from ingress.inbox.lifecycle import PARKED, Reason
from ingress.operations import actions, reports, resolve
from ingress.operations.actions import Action, Order, Rules
from ingress.operations.resolve import MAX_BATCH, Selection, Target
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

_PAGE = 50
_CHANGED = OperatorText("changed since you saw the list")
_NONE_TICKED = OperatorText("tick some events first")


def show(visit: Visit) -> Answer:
    context, not_found = visit.context, None
    if wanted := visit.text("q"):
        try:
            return Redirect(f"/events/{resolve.find(context.inbox, context.language, wanted).event.id}")
        except Refused as error:
            not_found = error
    listing = reports.list_events(
        context.inbox,
        context.settings,
        status=visit.text("status").lower() or None,
        reason=visit.text("reason"),
        before_seq=visit.number("before", NEWEST),
        limit=_PAGE,
    )
    return Page(
        "inbox",
        home="/inbox",
        listing=listing,
        not_found=not_found,
        reasons=sorted(Reason),
        parked=PARKED,
    )


def preview(visit: Visit) -> Answer:
    context = visit.context
    rules, action = Rules(context.inbox, context.settings), visit.choice("action", actions.ACTIONS)
    with context.inbox.reading():
        if visit.text("scope") == "all":
            wanted = resolve.batch_filter(
                context.language, visit.text("status"), visit.text("reason"), MAX_BATCH
            )
            # The preview is where the risk gets confirmed.
            chosen, passed_over = resolve.select(rules, Order(action, "", True, None), wanted)
        else:
            chosen, passed_over = _ticked(visit, rules, action)
    return Page(
        "preview",
        home="/inbox",
        action=action,
        events=reports.described(context.inbox, context.settings, (held.event for held in chosen)),
        passed_over=passed_over,
        risky=any(actions.needs_confirmation(held, action) for held in chosen),
        at_limit=len(chosen) == MAX_BATCH,
    )


def apply(visit: Visit) -> Answer:
    context = visit.context
    targets = [_target(visit, field) for field in visit.fields.get("event", [])]
    result = resolve.resolve_many(context.inbox, context.settings, context.user.email, visit.order(), targets)
    return Page("applied", home="/inbox", result=result)


def _ticked(visit: Visit, rules: Rules, action: Action) -> Selection:
    if not (fields := visit.fields.get("event")):
        raise Refused(_NONE_TICKED(rules.language), "invalid_params")
    actions.number(rules.language, "events", len(fields), 1, MAX_BATCH)
    chosen = []
    passed_over: Counter[str] = Counter()
    for field in fields:
        found = lookup.with_prefix(rules.inbox, (seen := _target(visit, field)).id)
        if not found or Target.of((held := found[0]).event) != seen:
            passed_over[_CHANGED(rules.language)] += 1
        elif code := rules.objection(held, action):
            passed_over[str(rules.refusal(held, action, code))] += 1
        else:
            chosen.append(held)
    return Selection(sorted(chosen, key=lambda held: held.event.seq), passed_over)


def _target(visit: Visit, field: str) -> Target:
    ingress_id, _, seen = field.partition(":")
    revision, _, attempt = seen.partition(":")
    return Target(ingress_id, visit.whole("revision", revision), visit.whole("attempt", attempt))
