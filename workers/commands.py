"""Chat commands. They belong to the routed employee, and start no turn."""

from collections.abc import Callable

from ingress.config import messages
from ingress.conversations import attachments
from ingress.conversations.history import History
from ingress.inbox import pairings, usage
from ingress.inbox.answers import Answer
from ingress.inbox.armed_calls import ARMED_SECONDS
from ingress.inbox.events import Event
from ingress.inbox.storage.connection import Inbox
from ingress.platform.threads import run_in_thread
from workers.jobs import CommandJob, RunResult
from workers.slots import Slot

_HELP = {
    "help": messages.HELP_HELP,
    "status": messages.HELP_STATUS,
    "new": messages.HELP_NEW,
    "usage": messages.HELP_USAGE,
    "whoami": messages.HELP_WHOAMI,
    "pair": messages.HELP_PAIR,
    "arm": messages.HELP_CALL,
}


async def run(slot: Slot, job: CommandJob) -> RunResult:
    allowed = _may_use(job, job.name)
    if allowed and job.name == "new":
        await run_in_thread(_forget, job)

    def carry_out(inbox: Inbox) -> tuple[Event, Answer | None]:
        # The effect and the answer share one commit. After a crash, either nothing was done or only the
        # sending is left.
        text = _COMMANDS[job.name](inbox, job, job.argument) if allowed else job.say(messages.ADMINS_ONLY)
        return job.dispatch_with_answer(inbox, text)

    job.event, answer = await slot.process.writer.submit_with_retry(carry_out)
    return RunResult(answer)


def _may_use(job: CommandJob, name: str) -> bool:
    """Only an admin may see the usage, or erase the history that a group's members share."""
    admins_only = name == "usage" or (name == "new" and not job.event.one_to_one)
    return job.grant.access.admin or not admins_only


def _help(_inbox: Inbox, job: CommandJob, _: str) -> str:
    lines = "\n".join(filter(None, (job.say(line) for name, line in _HELP.items() if _may_use(job, name))))
    return lines + (job.say(messages.HELP_ADMIN) if job.grant.access.admin else "")


def _forget(job: CommandJob) -> None:
    attachments.erase_conversation(job.grant.employee.folder, job.event.chat)
    with History(job.grant.view.home) as history:
        history.erase_chat(job.event.chat, job.grant.employee.id)


def _name(job: CommandJob) -> str:
    return job.grant.employee.settings.agent.display_name or job.grant.employee.id


def _usage(inbox: Inbox, job: CommandJob, _: str) -> str:
    day, month = (
        used(inbox, job.grant.employee.id, job.grant.view.config.general.zone)
        for used in (usage.today, usage.this_month)
    )
    return job.say(
        messages.USAGE,
        name=_name(job),
        day_tokens=day.input_tokens + day.output_tokens,
        day_cents=day.cents,
        month_tokens=month.input_tokens + month.output_tokens,
        month_cents=month.cents,
    )


def _whoami(_inbox: Inbox, job: CommandJob, _: str) -> str:
    event = job.event
    own = job.say(messages.WHOAMI, sender=event.sender) if event.sender else job.say(messages.WHOAMI_UNKNOWN)
    return own if event.one_to_one else own + job.say(messages.WHOAMI_GROUP, conversation=event.conversation)


def _pair(inbox: Inbox, job: CommandJob, code: str) -> str:
    return job.say(
        messages.PAIRED if pairings.redeem(inbox, job.event.sender, code) else messages.PAIRING_FAILED
    )


_COMMANDS: dict[str, Callable[[Inbox, CommandJob, str], str]] = {
    "help": _help,
    "status": lambda _inbox, job, _: job.say(messages.STATUS, name=_name(job), id=job.grant.employee.id),
    "new": lambda _inbox, job, _: job.say(messages.FORGOTTEN, name=_name(job)),
    "usage": _usage,
    "whoami": _whoami,
    "pair": _pair,
    # Nobody types this one. It stands for a follow or a join.
    "welcome": lambda _inbox, job, _: job.say(messages.WELCOME),
    # An @ call that was sent alone. The snapshot step has armed it already, so this only confirms it.
    "arm": lambda _inbox, job, _: job.say(messages.CALL_ARMED, name=_name(job), minutes=ARMED_SECONDS // 60),
}
