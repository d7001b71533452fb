"""Checks the snapshot of an event that was stored under schema 1.

Such a snapshot is only a digest, so no migration can convert it. It is checked by computing the digest in
the same way, from today's settings. Every tuple here must therefore keep its order and its types.
"""

from ingress.config.access import AccessDecision
from ingress.config.employee import Employee
from ingress.inbox.events import Event
from ingress.platform.digests import digest
from ingress.routing.router import Router


def matches(
    event: Event, employee: Employee, router: Router, access: AccessDecision, *, paired: bool
) -> bool:
    rights = (access.allowed, access.admin, access.require_pairing, access.mention_only)
    parts = (event.credential, _employee_digest(employee), router.named, rights)
    # The sender may have paired since the snapshot was taken.
    return any(event.snapshot == digest(repr((*parts, was_paired)))[:32] for was_paired in {paired, False})


def _employee_digest(employee: Employee) -> str:
    own, tools = employee.settings, employee.settings.capabilities
    who = (employee.id, own.agent.name, own.agent.display_name, own.agent.role, "active")
    route = (own.agent.trigger, own.channels.public_trigger, sorted(own.permissions.allowed_channels))
    gates = [sorted(tools.allowed_tools), sorted(tools.denied_tools)]
    budget = (own.budget.monthly_limit_cents, own.budget.daily_cap_cents, own.budget.hard_stop)
    container = (employee.sandboxed, own.container.network_access)
    return digest(repr((who, route, gates, sorted(tools.approval_required_tools), budget, container)))
