"""The list of events, and actions on many at once. An action applies only to the events in its preview."""

from collections import Counter

from gateway.admin.dashboard.views import Page, PageRequest, Redirect, Result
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


def show(request: PageRequest) -> Result:
    context, not_found = request.context, None
    if wanted := request.text("q"):
        try:
            return Redirect(f"/events/{resolve.find(context.inbox, context.language, wanted).event.id}")
        except Refused as error:
            not_found = error
    listing = reports.list_events(
        context.inbox,
        context.settings,
        status=request.text("status").lower() or None,
        reason=request.text("reason"),
        before_seq=request.before(),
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


def preview(request: PageRequest) -> Result:
    context = request.context
    rules, action = Rules(context.inbox, context.settings), request.choice("action", actions.ACTIONS)
    with context.inbox.reading():
        if request.text("scope") == "all":
            wanted = resolve.batch_filter(
                context.language, request.text("status"), request.text("reason"), MAX_BATCH
            )
            # Select as if the risk of duplicates were confirmed. The preview page then asks for that.
            chosen, passed_over = resolve.select(rules, Order(action, "", True, None), wanted)
        else:
            chosen, passed_over = _ticked(request, rules, action)
    return Page(
        "preview",
        home="/inbox",
        action=action,
        events=reports.described(context.inbox, context.settings, (stored.event for stored in chosen)),
        passed_over=passed_over,
        risky=any(actions.needs_confirmation(stored, action) for stored in chosen),
        at_limit=len(chosen) == MAX_BATCH,
    )


def apply(request: PageRequest) -> Result:
    context = request.context
    targets = [_target(request, field) for field in request.fields.get("event", [])]
    result = resolve.resolve_many(
        context.inbox, context.settings, context.user.email, request.order(), targets
    )
    return Page("applied", home="/inbox", result=result)


def _ticked(request: PageRequest, rules: Rules, action: Action) -> Selection:
    if not (fields := request.fields.get("event")):
        raise Refused(_NONE_TICKED(rules.language), "invalid_params")
    actions.number(rules.language, "events", len(fields), 1, MAX_BATCH)
    chosen = []
    passed_over: Counter[str] = Counter()
    for field in fields:
        found = lookup.with_prefix(rules.inbox, (seen := _target(request, field)).id)
        if not found or Target.of((stored := found[0]).event) != seen:
            passed_over[_CHANGED(rules.language)] += 1
        elif code := rules.objection(stored, action):
            passed_over[str(rules.refusal(stored, action, code))] += 1
        else:
            chosen.append(stored)
    return Selection(sorted(chosen, key=lambda stored: stored.event.seq), passed_over)


def _target(request: PageRequest, field: str) -> Target:
    ingress_id, _, seen = field.partition(":")
    revision, _, attempt = seen.partition(":")
    return Target(ingress_id, request.whole("revision", revision), request.whole("attempt", attempt))
