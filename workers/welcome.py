"""The owner's welcome, for a chat that belongs to an existing bot. For other employees it is a command."""

from ingress.config import messages
from ingress.line.messages import texts
from ingress.routing import intent
from workers.jobs import ForwardJob
from workers.slots import Slot


async def after_forwarding(slot: Slot, job: ForwardJob) -> None:
    """This is only ever a Reply. If the bot has used the token for a welcome of its own, it fails."""
    if intent.is_welcomed(job.payload.event, job.grant.employee):
        welcome = texts(job.say(messages.WELCOME))
        await slot.process.notices.reply(job.event, job.payload.reply_token, welcome)
