"""Chat commands. They belong to the routed employee, and start no turn."""

from collections.abc import Callable

from ingress.conversations import attachments
from ingress.conversations.history import History
from ingress.inbox import usage
from ingress.inbox.answers import Answer
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.platform.threads import run_in_thread
from ingress.platform.translations import Phrase
from ingress.routing import pairing
from ingress.routing.triage import ARMED_SECONDS
from workers.job import Job, Slot, deliver

_HELP = {
    "help": Phrase("/help 這份說明", "/help this list"),
    "status": Phrase("/status 目前由誰回覆", "/status who is answering"),
    "new": Phrase("/new 清除對話記憶", "/new forget this conversation"),
    "usage": Phrase("/usage 用量", "/usage usage"),
    "whoami": Phrase("/whoami 你的 LINE ID", "/whoami your LINE id"),
    "pair": Phrase("/pair 配對碼 完成配對", "/pair CODE pair with a code"),
    "arm": Phrase("@名字 把訊息交給另一位 AI 員工", "@name call another AI employee"),
}
_ADMINS_ONLY = Phrase("只有管理者能在這裡使用這個指令。", "Only an admin may use that command here.")
_ADMIN_HELP = Phrase(
    "\n!STOP 暫停這個對話\n!RESUME 恢復這個對話", "\n!STOP halt this conversation\n!RESUME resume it"
)
_STATUS = Phrase(
    "目前由 {name}（{id}）回覆，服務運作中。", "{name} ({id}) is answering, and the service is running."
)
_NEW = Phrase("已清除 {name} 對這個對話的記憶。", "{name} has forgotten this conversation.")
_USAGE = Phrase(
    "{name} 的用量\n今天：{day_tokens:,} tokens，{day_cents:.2f} 分\n"
    "本月：{month_tokens:,} tokens，{month_cents:.2f} 分",
    "{name} has used\ntoday: {day_tokens:,} tokens, {day_cents:.2f} cents\n"
    "this month: {month_tokens:,} tokens, {month_cents:.2f} cents",
)
_WHOAMI = Phrase("你的 LINE ID：{sender}", "Your LINE id: {sender}")
_THIS_CHAT = Phrase("\n這個對話的 ID：{conversation}", "\nThis conversation's id: {conversation}")
_NO_ID = Phrase("LINE 沒有提供你的 ID。", "LINE did not give your id.")
_PAIRED = Phrase("配對完成。", "You are paired.")
_NOT_PAIRED = Phrase("配對碼不正確或已過期。", "That code is wrong, or has expired.")
_ARMED = Phrase(
    "{minutes} 分鐘內，你的下一則訊息會交給 {name}。",
    "Your next message within {minutes} minutes goes to {name}.",
)


async def run(slot: Slot, job: Job, name: str, argument: str) -> None:
    allowed = _may_use(job, name)
    if allowed and name == "new":
        await run_in_thread(_forget, job)

    def carry_out(inbox: Inbox) -> tuple[Event, Answer]:
        # Effect and answer in one commit: after a crash the command is either undone or only unanswered.
        text = _COMMANDS[name](inbox, job, argument) if allowed else job.say(_ADMINS_ONLY)
        return job.save_answer(inbox, text)

    await deliver(slot, *await slot.process.writer.submit_with_retry(carry_out))


def _may_use(job: Job, name: str) -> bool:
    """The usage is the owner's business, and a group's history belongs to all of its members."""
    admins_only = name == "usage" or (name == "new" and not job.event.one_to_one)
    return job.grant.access.admin or not admins_only


def _help(_inbox: Inbox, job: Job, _: str) -> str:
    lines = "\n".join(job.say(line) for name, line in _HELP.items() if _may_use(job, name))
    return lines + (job.say(_ADMIN_HELP) if job.grant.access.admin else "")


def _forget(job: Job) -> None:
    attachments.erase_conversation(job.grant.employee.folder, job.event.chat)
    with History(job.grant.view.home) as history:
        history.erase_session(job.event.chat, job.grant.employee.id)


def _name(job: Job) -> str:
    return job.grant.employee.settings.agent.display_name or job.grant.employee.id


def _usage(inbox: Inbox, job: Job, _: str) -> str:
    day, month = (used(inbox, job.grant.employee.id) for used in (usage.today, usage.this_month))
    return job.say(
        _USAGE,
        name=_name(job),
        day_tokens=day.input_tokens + day.output_tokens,
        day_cents=day.cents,
        month_tokens=month.input_tokens + month.output_tokens,
        month_cents=month.cents,
    )


def _whoami(_inbox: Inbox, job: Job, _: str) -> str:
    event = job.event
    own = job.say(_WHOAMI, sender=event.sender) if event.sender else job.say(_NO_ID)
    return own if event.one_to_one else own + job.say(_THIS_CHAT, conversation=event.conversation)


def _pair(inbox: Inbox, job: Job, code: str) -> str:
    return job.say(_PAIRED if pairing.redeem(inbox, job.event.sender, code) else _NOT_PAIRED)


_COMMANDS: dict[str, Callable[[Inbox, Job, str], str]] = {
    "help": _help,
    "status": lambda _inbox, job, _: job.say(_STATUS, name=_name(job), id=job.grant.employee.id),
    "new": lambda _inbox, job, _: job.say(_NEW, name=_name(job)),
    "usage": _usage,
    "whoami": _whoami,
    "pair": _pair,
    # An @ call alone. It was armed with its snapshot, before the next message could be routed.
    "arm": lambda _inbox, job, _: job.say(_ARMED, name=_name(job), minutes=ARMED_SECONDS // 60),
}
