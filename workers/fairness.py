"""Chooses which waiting events get a worker's free slots, so that one employee cannot starve the others."""

import heapq
from collections import Counter, deque
from contextlib import suppress

from ingress.config.schema import Unreadable
from ingress.config.settings import View
from ingress.inbox import claims
from ingress.inbox.lifecycle import Lane
from ingress.inbox.storage.connection import Inbox

# An employee may run this many turns for each slot that it leaves free, so alone it gets about four fifths of
# the slots. However many employees hang, some slots stay free for those that are running nothing.
_TURNS_PER_FREE_SLOT = 4


def choose(inbox: Inbox, view: View, lane: Lane, limit: int) -> list[int]:
    """Up to `limit` events. Each goes to the waiting employee that has the fewest turns running."""
    if lane == "decision":
        return claims.claimable(inbox, lane, limit)
    agents = claims.waiting_agents(inbox, lane)
    caps = {agent: _max_concurrent(view, agent) for agent in agents}
    shared = bool(agents) and _has_several_employees(view)
    if len(agents) == 1 and not shared and not caps[agents[0]]:
        return claims.claimable(inbox, lane, limit, agents[0])

    running = claims.turns_by_agent(inbox) if agents else Counter()
    switches = view.config.channel_ingress
    free = switches.line_workers * switches.line_worker_slots - running.total()
    # Among equals, the employee whose event has waited longest goes first.
    candidates = [(running[agent], rank, agent) for rank, agent in enumerate(agents)]
    heapq.heapify(candidates)
    queues: dict[str, deque[int]] = {}
    chosen: list[int] = []
    while candidates and len(chosen) < limit:
        turns, rank, agent = heapq.heappop(candidates)
        over_share = shared and turns > 0 and turns >= _TURNS_PER_FREE_SLOT * (free - len(chosen) - 1)
        if over_share or 0 < caps[agent] <= turns:
            continue
        if agent not in queues:
            queues[agent] = deque(claims.claimable(inbox, lane, limit, agent))
        if queues[agent]:
            chosen.append(queues[agent].popleft())
            heapq.heappush(candidates, (turns + 1, rank, agent))
    return chosen


def _max_concurrent(view: View, agent: str) -> int:
    # Admission deals with an employee that is gone or cannot be read.
    with suppress(Unreadable):
        if employee := view.employee(agent):
            return employee.settings.runtime.max_concurrent
    return 0


def _has_several_employees(view: View) -> bool:
    with suppress(Unreadable):
        return len(view.roster.ids) > 1
    return True
