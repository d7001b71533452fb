"""Turns the operations on conversations into RPC methods."""

from collections.abc import Callable
from typing import Any

from gateway.admin.executor import RequestContext
from ingress.operations.conversations import StaffRequest


def staff_request(context: RequestContext) -> StaffRequest:
    # A message from staff wakes a worker, which would otherwise find it only at the scheduler's next pass.
    context.inbox.notify = context.registry.wake
    return StaffRequest(context.inbox, context.settings, context.user.email)


def of(
    operation: Callable[..., object], *required: str
) -> Callable[[RequestContext, dict[str, Any]], object]:
    """Make an RPC method of the operation.

    A required parameter that is missing is passed as None, so that the operation's error names it.
    """
    return lambda context, params: operation(staff_request(context), **(dict.fromkeys(required) | params))
