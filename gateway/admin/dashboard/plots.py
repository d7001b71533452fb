"""The numbers of the overview's plots. The template draws them as SVG."""

import math
from collections import Counter
from typing import NamedTuple

from ingress.inbox import traffic
from ingress.inbox.attempts import ANSWER_BUCKETS
from ingress.inbox.storage.connection import Inbox

# For each range: the minutes that one bar covers, and the number of bars.
RANGES = {"1h": (1, 60), "6h": (10, 36), "24h": (30, 48), "48h": (60, 48)}


class Bar(NamedTuple):
    at: float
    received: int
    free: int
    push: int


class Plots(NamedTuple):
    seconds: int
    bars: list[Bar]
    total: Bar
    # A histogram of answer times: each bucket's upper bound in seconds, and the number of answers in it.
    times: dict[float, int]

    @property
    def answered(self) -> int:
        return int(sum(self.times.values()))

    @property
    def sent(self) -> int:
        return self.total.free + self.total.push

    @property
    def highest(self) -> int:
        return max(max(bar.received, bar.free + bar.push) for bar in self.bars)

    def within(self, share: float) -> float:
        """The seconds within which that share of the answers were sent, rounded up to a bucket's bound."""
        owed = share * sum(self.times.values())
        return next(bound for bound, count in self.times.items() if (owed := owed - count) <= 0)


def read(inbox: Inbox, period: str) -> Plots:
    minutes, steps = RANGES[period]
    # Bars begin on round minutes, so that they stand still while the page refreshes.
    first = (int(inbox.now // 60) // minutes - steps + 1) * minutes
    periods = traffic.series(inbox, first, minutes, steps)
    total: Counter[str] = Counter()
    for tallies in periods:
        total.update(tallies)
    return Plots(
        minutes * steps * 60,
        [_bar((first + step * minutes) * 60, tallies) for step, tallies in enumerate(periods)],
        _bar(first * 60, dict(total)),
        {bound: total[f"answered_within:{bound}"] for bound in ANSWER_BUCKETS},
    )


def ceiling(highest: float) -> int:
    """A round maximum for an axis. It is even, so that the label in the middle is a whole number."""
    unit: int = 10 ** int(math.log10(max(highest / 10, 1)))
    steps = (2, 4, 6, 8, 10, 12, 16, 20, 30, 40, 60, 80, 100)
    return next(step * unit for step in steps if step * unit >= highest)


def _bar(at: float, tallies: dict[str, float]) -> Bar:
    # We do not see what a forwarded bot sends straight to LINE, so it counts as neither Reply nor Push.
    push = tallies.get("delivered:push", 0) + tallies.get("other_pushes", 0)
    return Bar(at, int(tallies.get("accepted", 0)), int(tallies.get("delivered:reply", 0)), int(push))
