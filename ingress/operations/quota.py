"""How many Push messages each official account has left this month."""

from ingress.line.api import Client
from ingress.platform import transport


def ask(client: Client) -> tuple[int | None, int] | None:
    """The limit, if the plan has one, and how much is used. None if LINE does not say."""
    try:
        plan = client.call("GET", "/v2/bot/message/quota").fields
        used = client.call("GET", "/v2/bot/message/quota/consumption").fields.get("totalUsage")
    except (transport.NotSent, transport.Interrupted):
        return None
    limit = plan.get("value") if plan.get("type") == "limited" else None
    if isinstance(used, int) and (isinstance(limit, int) or plan.get("type") == "none"):
        return limit, used
    return None
