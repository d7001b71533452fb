"""The edge's database as a dictionary, for tests that run a host's own code in one process."""

import base64
from types import SimpleNamespace

from gateway.edge.host import Host
from ingress.edge import events
from ingress.edge.leases import Lease
from ingress.line.webhook import LineEvent
from ingress.platform import clock


class EdgeInMemory:
    """Stands in for `leases.Holder`. One inbox uses it, and every start of the host gets a new epoch."""

    def __init__(self):
        self.rows, self.epoch = {}, 0
        # How many records each exchange brought.
        self.exchanged = []

    def accept(self, destination, fields, credential):
        row = events.row(destination, LineEvent(fields), credential, clock.now())
        row |= {"content": base64.b64decode(row["content"]), "answer": None, "erased": None, "record": None}
        self.rows.setdefault(row["id"], SimpleNamespace(**row, epoch=0, taken=False, finished=False))

    def start_host(self, process):
        self.epoch += 1
        for row in self.rows.values():
            row.taken = row.finished
        host = Host(process)
        host._holder = self
        return host

    async def lease(self, known, *, take_over):
        return dict.fromkeys(known, Lease(held=True, epoch=self.epoch, previous_epoch=self.epoch - 1))

    async def exchange(self, epochs, records, most):
        self.exchanged.append(len(records))
        for given in records:
            if row := self.rows.get(given["id"]):
                row.record, row.epoch, row.taken = given["record"], self.epoch, True
                row.answer = given["answer"] and base64.b64decode(given["answer"])
                row.finished = row.record is None
                row.content = None if row.finished else row.content
        return [SimpleNamespace(**vars(row)) for row in self.rows.values() if not row.taken][:most]
