"""Uses a reply token that is about to expire to tell the customer that they must wait.

In "button" mode it sends the button that collects the answer. Otherwise it sends one short notice for each
wait, and only if more than an ordinary queue or turn is in the way.
"""

from functools import partial
from typing import NamedTuple

from ingress.config.access import Access, AccessDecision
from ingress.config.accounts import Account
from ingress.config.employee import Employee
from ingress.config.messages import DELAYED, Wording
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


def due(inbox: Inbox, view: View, access: Access | None) -> list[Offer]:
    """`access` is the latest access.toml that could be read, if there has been one. Raises Unreadable."""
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
            offer = _offer(inbox, view, access, event, delayed=delayed or paused, buttons=buttons)
        except Unreadable:
            # The settings that this event needs cannot be read. Others may still be told.
            continue
        if offer:
            offers.append(offer)
        if len(offers) == _BATCH:
            break
    return offers


def take(inbox: Inbox, view: View, access: Access | None) -> list[tuple[Offer, str]]:
    """The offers, with their tokens. A token is marked as spent first, so that no answer competes for it."""
    taken = []
    for offer in due(inbox, view, access):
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


def _offer(
    inbox: Inbox, view: View, access: Access | None, event: Event, *, delayed: bool, buttons: bool
) -> Offer | None:
    account = channels.account_of(view, inbox, event)
    decision = access.decide(event.sender, event.conversation) if access else AccessDecision()
    if account is None or not decision.allowed:
        return None
    # This raises if the mistake may be in the address of LINE's API.
    view.client(account)
    own_employee = event.agent or decision.bound_agent or decision.conversation_agent or account.agent_id
    likely = own_employee or view.intake.default_agent or next(iter(view.roster.mains), "")
    wording = view.wording(account, _employee(view, likely))
    # Without an employee of its own, the event may be for any of them.
    candidates = (_employee(view, one) for one in ([own_employee] if own_employee else view.roster.ids))
    may_be_for_bot = any(employee and employee.is_forwarded for employee in candidates)

    head = lookup.head(inbox, event.chat) or event
    can_collect = (
        buttons
        and head.status not in PARKED
        and _passes_check(inbox, view, event)
        # A bot that replies straight to LINE needs the token itself, and gives us no answer to collect.
        and (not may_be_for_bot or bots.replies(inbox, event.agent).come_through_us)
    )
    if can_collect and (card := button.card(wording)):
        return Offer(event, account, card, True, head.run_id)
    # In a group, an event that has no employee yet may not have been addressed to us.
    is_addressed = event.agent or event.one_to_one
    if not (delayed and is_addressed) or throttles.is_active(inbox, _THROTTLE, head.run_id):
        return None
    text = _notice(wording, for_bot=may_be_for_bot, may_be_blocked=not (access or event.snapshot))
    return Offer(event, account, texts(text), False, head.run_id) if text else None


def _passes_check(inbox: Inbox, view: View, event: Event) -> bool:
    """The button is checked like an answer. If it would be withheld, a notice gets the token."""
    try:
        return bool(event.snapshot and check_before_sending(view, inbox, event))
    except (Withheld, Unreadable):
        return False


def _notice(wording: Wording, *, for_bot: bool, may_be_blocked: bool) -> str:
    """The owner's words may be private, so a sender who may be blocked gets only ours."""
    if for_bot:
        return "" if may_be_blocked else wording.say_if_written(DELAYED)
    text = wording.say(DELAYED)
    return Wording(wording.language).say(DELAYED) if text and may_be_blocked else text


def _employee(view: View, employee_id: str) -> Employee | None:
    """While its file cannot be read, the last version that could be read gives the words of a notice."""
    try:
        return view.employee(employee_id)
    except Unreadable:
        if employee := view.roster.last_known(employee_id):
            return employee
        raise
