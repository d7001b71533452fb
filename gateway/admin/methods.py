"""The RPC's methods. Each runs on a thread, may block, and raises Refused."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gateway.admin import backup_methods, conversation_methods
from gateway.admin.executor import RequestContext
from ingress.operations import (
    approvals,
    conversations,
    forget,
    payload_view,
    replay,
    reports,
    resolve,
    staff_actions,
)
from ingress.operations.actions import Order
from ingress.operations.users import Role

Params = dict[str, Any]


class Method(NamedTuple):
    # The lowest role that may call it.
    role: Role
    # The names of its parameters. `run` must check their values. A null counts as not given.
    params: tuple[str, ...]
    run: Callable[[RequestContext, Params], object]
    # The name of the audit line that is written if a call is refused before `run`.
    audited_as: str | None = None


def _activity(context: RequestContext, params: Params) -> object:
    return reports.activity(context.inbox, context.language, kind=params.pop("type", None), **params)


def _decide(context: RequestContext, params: Params) -> object:
    return approvals.decide(
        context.inbox, context.settings, context.user.email, *map(params.get, ("id", "approve"))
    )


METHODS = {
    "channel_ingress.list": Method(
        "admin",
        ("status", "reason", "since", "until", "account", "before_seq", "limit"),
        lambda context, params: reports.list_events(context.inbox, context.settings, **params),
    ),
    "channel_ingress.inspect": Method(
        "admin",
        ("ingress_id",),
        lambda context, params: reports.inspect(context.inbox, context.settings, params.get("ingress_id")),
    ),
    "channel_ingress.resolve": Method(
        "admin",
        ("ingress_id", "expected_revision", "expected_attempt", *Order._fields),
        lambda context, params: resolve.resolve(context.inbox, context.settings, context.user.email, params),
        resolve.AUDITED_AS,
    ),
    "channel_ingress.payload": Method(
        "admin",
        ("ingress_id",),
        lambda context, params: payload_view.show(
            context.inbox, context.settings, context.user.email, params.get("ingress_id")
        ),
        payload_view.AUDITED_AS,
    ),
    "channel_ingress.replay": Method(
        "admin",
        (*replay.Wanted._fields, "dry_run", "asked_at", "note", "confirm_duplicate_risk"),
        lambda context, params: replay.run(context.inbox, context.settings, context.user.email, params),
        replay.AUDITED_AS,
    ),
    "channel_ingress.replays": Method(
        "admin", (), lambda context, _: {"replays": replay.recent(context.inbox)}
    ),
    "channel_ingress.replay_cancel": Method(
        "admin",
        ("replay_id",),
        lambda context, params: replay.cancel(
            context.inbox, context.settings, context.user.email, params.get("replay_id")
        ),
        replay.AUDITED_AS,
    ),
    "conversations.list": Method(
        "manager", ("before", "search"), conversation_methods.of(conversations.list_chats)
    ),
    "conversations.inspect": Method(
        "manager", ("conversation", "before"), conversation_methods.of(conversations.inspect, "conversation")
    ),
    "conversations.take": Method(
        "manager",
        ("conversation",),
        conversation_methods.of(staff_actions.take, "conversation"),
        staff_actions.AUDITED_AS,
    ),
    "conversations.give_back": Method(
        "manager",
        ("conversation", "since"),
        conversation_methods.of(staff_actions.give_back, "conversation"),
        staff_actions.AUDITED_AS,
    ),
    "conversations.send": Method(
        "manager",
        ("conversation", "text", "key"),
        conversation_methods.of(staff_actions.send, "conversation", "text"),
        staff_actions.AUDITED_AS,
    ),
    "conversations.forget": Method(
        "admin",
        ("user", "note"),
        lambda context, params: forget.run(
            context.inbox, context.settings, context.user.email, params.get("user"), params.get("note")
        ),
        forget.AUDITED_AS,
    ),
    "approvals.list": Method(
        "manager", (), lambda context, _: {"approvals": approvals.pending(context.inbox, context.language)}
    ),
    "approvals.decide": Method("admin", ("id", "approve"), _decide, approvals.AUDITED_AS),
    "device.backup_create": Method("admin", (), backup_methods.backup_create),
    "device.backup_restore": Method("admin", ("name", "path"), backup_methods.backup_restore),
    "activity.list": Method("employee", ("type", "before_id", "limit"), _activity),
}
