"""Uses a reply token that is about to expire to tell the customer that they must wait.

In "button" mode it sends the button that collects the answer. Otherwise it sends one short notice for each
wait, and only if more than an ordinary queue or turn is in the way.
"""

from functools import partial
from typing import NamedTuple

from ingress.config.accounts import Account
from ingress.config.employee import Employee
from ingress.config.messages import DELAYED
from ingress.config.schema import Unreadable
from ingress.config.settings import View
from ingress.delivery import button
from ingress.delivery.notices import Notices
from ingress.delivery.revalidation import Withheld, check_before_sending
from ingress.inbox import bots, lookup, payloads, throttles, tokens
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import PARKED, Status
from ingress.inbox.retention import DAY
from ingress.inbox.storage.connection import Inbox
from ingress.inbox.storage.writer import Writer
from ingress.line.messages import Message, texts
from ingress.routing import channels

_MARGIN_SECONDS = 10
_BATCH = 1000
_THROTTLE = "wait_notice"


class Offer(NamedTuple):
    event: Event
    account: Account
    messages: list[Message]
    is_button: bool
    # Identifies the wait that a notice is about. It is the run id of the event at the head of the chat.
    wait: str


def due(inbox: Inbox, view: View) -> list[Offer]:
    """Raises Unreadable."""
    # A mistake in config.toml is one of the causes that customers are told of.
    switches = view.salvaged_config.channel_ingress
    if switches.line_late_reply == "fail" or not switches.line_enabled:
        return []
    buttons = switches.line_late_reply == "button"
    offers: list[Offer] = []
    only_delayed = not (buttons or switches.line_paused)
    for event, delayed in tokens.about_to_expire(inbox, _MARGIN_SECONDS, only_delayed=only_delayed):
        paused = switches.line_paused and event.status is Status.READY
        try:
            offer = _offer(inbox, view, event, delayed=delayed or paused, buttons=buttons)
        except Unreadable:
            # The settings that this event needs cannot be read. Others may still be told.
            continue
        if offer:
            offers.append(offer)
        if len(offers) == _BATCH:
            break
    return offers


def take(inbox: Inbox, view: View) -> list[tuple[Offer, str]]:
    """The offers, with their tokens. A token is marked as spent first, so that no answer competes for it."""
    taken = []
    for offer in due(inbox, view):
        if offer.is_button or throttles.allow(inbox, DAY, _THROTTLE, offer.wait):
            tokens.spend(inbox, offer.event, on_button=offer.is_button)
            if payload := payloads.get(inbox, offer.event.seq):
                taken.append((offer, payload.reply_token))
    return taken


async def send(notices: Notices, writer: Writer, offer: Offer, token: str) -> None:
    if offer.is_button:
        shown = await notices.reply(offer.event, token, offer.messages) == "sent"
        await writer.submit_with_retry(partial(tokens.record_button, seq=offer.event.seq, shown=shown))
    elif await notices.reply_unchecked(offer.event, token, offer.account, offer.messages) == "failed":
        # The chat's next message gets another try.
        await writer.submit_with_retry(partial(throttles.reset, name=_THROTTLE, key=offer.wait))


def _offer(inbox: Inbox, view: View, event: Event, *, delayed: bool, buttons: bool) -> Offer | None:
    account = channels.account_of(view, inbox, event)
    if account is None or not view.access.decide(event.sender, event.conversation).allowed:
        return None
    # This raises if the mistake may be in the address of LINE's API.
    view.client(account)
    head = lookup.head(inbox, event.chat) or event
    wording = view.wording(
        account, _employee(view, event.agent or account.agent_id or view.intake.default_agent)
    )
    can_collect = (
        buttons and event.snapshot and head.status not in PARKED and _gets_answers(inbox, view, event)
    )
    if can_collect and (card := button.card(wording)):
        return Offer(event, account, card, True, head.run_id)
    # In a group, an event that has no employee yet may not have been addressed to us.
    if not (delayed and (event.agent or event.one_to_one)) or throttles.is_active(
        inbox, _THROTTLE, head.run_id
    ):
        return None
    text = wording.say_if_written(DELAYED) if _may_be_for_bot(view, event) else wording.say(DELAYED)
    return Offer(event, account, texts(text), False, head.run_id) if text else None


def _gets_answers(inbox: Inbox, view: View, event: Event) -> bool:
    try:
        # The button is checked like an answer. If it would be withheld, a notice gets the token.
        check_before_sending(view, inbox, event)
    except (Withheld, Unreadable):
        return False
    # A bot that replies straight to LINE needs the token itself, and gives us no answer to collect.
    return not _may_be_for_bot(view, event) or bool(bots.replies(inbox, event.agent).come_through_us)


def _may_be_for_bot(view: View, event: Event) -> bool:
    # An event that has no employee yet may be for any of them.
    candidates = map(partial(_employee, view), [event.agent] if event.agent else view.roster.ids)
    return any(employee and employee.is_forwarded for employee in candidates)


def _employee(view: View, employee_id: str) -> Employee | None:
    """While its file cannot be read, the last version that could be read gives the words of a notice."""
    try:
        return view.employee(employee_id)
    except Unreadable:
        if employee := view.roster.last_known(employee_id):
            return employee
        raise
