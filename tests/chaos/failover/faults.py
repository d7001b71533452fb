"""What is done to the machines. Each fault lasts until the site has shown that it can go on."""

import signal
import time
from contextlib import contextmanager

from tests.chaos.ledger import now
from tests.service import wait_for

TAKEOVER_SECONDS = 30
_KINDS = ("kill", "freeze", "cut_off")
_VICTIMS = ("edge-1", "edge-2", "serving host", "standby", "serving host", "replica", "primary")
FULL = (
    *((kind, victim) for kind in _KINDS for victim in _VICTIMS),
    ("destroy_disk", "serving host"),
    ("promote", "replica"),
    ("kill", "serving host"),
)
SHORT = (("cut_off", "serving host"), ("destroy_disk", "serving host"), ("promote", "replica"))


class Faults:
    def __init__(self, site):
        self._site = site
        # How long each takeover took, in seconds.
        self.takeovers = []

    def inflict(self, kind, victim):
        site, serving = self._site, self._site.serving()
        standby = next(host for host in site.hosts if host is not serving)
        machines = (*site.edges, serving, standby, site.replica, site.primary)
        names = ("edge-1", "edge-2", "serving host", "standby", "replica", "primary")
        machine = dict(zip(names, machines, strict=True))[victim]
        if machine is serving:
            # The host is to be lost with turns running, and with events waiting behind them.
            site.turns_may_end.clear()
            time.sleep(1)
        began = now()
        with getattr(self, f"_{kind}")(machine):
            site.turns_may_end.set()
            if machine is serving:
                wait_for(lambda: standby.serving, 3 * TAKEOVER_SECONDS)
                self.takeovers.append(now() - began)
            if machine in (site.primary, site.replica) and kind != "promote":
                # No commit is possible meanwhile, and every lease expires.
                time.sleep(site.lease_seconds * 1.2)
            else:
                self.await_answers()
        if machine is serving:
            wait_for(lambda: not serving.serving, 60)
        self.await_answers()
        site.count(f"{kind} of {victim}")

    def await_answers(self):
        wanted = len(self._site.ledger.shown) + 20
        wait_for(lambda: len(self._site.ledger.shown) >= wanted, 90)

    @contextmanager
    def _kill(self, machine):
        machine.kill()
        yield
        machine.start()

    @contextmanager
    def _freeze(self, machine):
        machine.signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            machine.signal_all(signal.SIGCONT)

    @contextmanager
    def _cut_off(self, machine):
        """A host can still reach LINE and its model, which is the worst case."""
        for cable in self._site.cables[machine]:
            cable.cut()
        yield
        for cable in self._site.cables[machine]:
            cable.mend()

    @contextmanager
    def _destroy_disk(self, host):
        host.destroy_disk()
        yield
        self._site.add_admin(host)
        host.start()

    @contextmanager
    def _promote(self, replica):
        """First the primary is left with commits that the replica never gets."""
        primary = self._site.primary
        self._site.cables[primary][0].cut()
        wait_for(lambda: primary.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
        primary.kill()
        replica.promote()
        yield
