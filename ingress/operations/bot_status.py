"""Whether each forwarded bot's replies come through us, for `status` and `doctor`."""

from contextlib import suppress
from typing import Any

from ingress.config.schema import Unreadable
from ingress.config.service import Gateway, local_url
from ingress.config.settings import Settings
from ingress.inbox import bots
from ingress.inbox.storage.connection import Inbox
from ingress.platform.translations import OperatorText

EXPLANATIONS = {
    True: OperatorText("{employee}: the bot's replies come through this service, so late ones are delivered"),
    False: OperatorText(
        "{employee}: the bot's replies do not come through this service, so it cannot answer after a minute"
    ),
    None: OperatorText("{employee}: not known yet whether the bot's replies come through this service"),
}


def report(inbox: Inbox, settings: Settings) -> list[dict[str, Any]]:
    try:
        view = settings.latest()
        employee_ids = view.roster.ids
    except Unreadable:
        return []
    found = []
    for employee_id in employee_ids:
        with suppress(Unreadable):
            if (employee := view.employee(employee_id)) and employee.is_forwarded:
                replies = bots.replies(inbox, employee_id)
                found.append(
                    {
                        "employee": employee_id,
                        "replies_through_proxy": replies.come_through_us,
                        "last_reply_at": replies.replied_at,
                    }
                )
    return found


def proxy_url(gateway: Gateway) -> str:
    """What a bot's SDK should use in place of https://api.line.me."""
    return local_url(*gateway.proxy_address or (gateway.admin_bind, gateway.admin_port))
