"""Periodic tasks that end holds, and let their events go."""

from functools import partial

from ingress.config.schema import Unreadable
from ingress.inbox import holds
from ingress.inbox.holds import Hold
from ingress.process import Process

# A runtime that has just come back may still be weak, so the number let go starts small and grows each pass.
_FIRST_BATCH = 8
_GROWTH = 1.8
_MAX_BATCH = 1000


class LetGo:
    """Lets the events of lifted holds go, at a growing pace."""

    def __init__(self) -> None:
        self._batches: dict[str, float] = {}

    async def __call__(self, process: Process) -> None:
        earlier = self._batches
        self._batches = {
            key: min(_MAX_BATCH, earlier[key] * _GROWTH) if key in earlier else _FIRST_BATCH
            for key in holds.lifted(process.inbox)
        }
        for key, batch in self._batches.items():
            await process.writer.submit(partial(holds.let_go, key=key, limit=int(batch)))


async def watch_paused_employees(process: Process) -> None:
    for hold in holds.in_force(process.inbox, "employee"):
        try:
            employee = process.settings.settled().employee(hold.name)
        except Unreadable:
            # One employee's broken file must not keep the others waiting.
            continue
        if employee is None or employee.takes_messages:
            await process.writer.submit(partial(holds.lift, kind=hold.kind, name=hold.name))


class ReadmitAfterEdits:
    """An edit may give a held event's chat to another employee, so admission has to see the event again."""

    def __init__(self) -> None:
        self._seen: tuple[object, ...] = ()

    async def __call__(self, process: Process) -> None:
        view = process.settings.settled()
        # A file is parsed again only when its content changes, so these are new objects only after an edit.
        current = (view.intake, view.access)
        if current != self._seen:
            for hold in holds.in_force(process.inbox):
                await readmit_all(process, hold)
            self._seen = current


async def readmit_all(process: Process, hold: Hold) -> None:
    """Have admission look at all the events of a hold again, oldest first."""
    after_seq: int | None = 0
    while after_seq is not None:
        step = partial(holds.readmit, key=hold.key, after_seq=after_seq, limit=_MAX_BATCH)
        after_seq = await process.writer.submit(step)
