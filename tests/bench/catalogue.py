"""What is measured, on which systems, and the targets."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.bench.disks import DISKS
from tests.bench.edge import Edge
from tests.bench.measures import console, conversations, gateway, operating, outage, scale, speed
from tests.bench.peers.systems import Flask, Huey, PgQueuer, ValkeyStream
from tests.bench.service import DefaultService, InitService, Release, Service

SYSTEMS = {
    "ours": Service,
    "ours-default": DefaultService,
    "ours-init": InitService,
    "release": Release,
    "edge": Edge,
    "valkey": ValkeyStream,
    "pgqueuer": PgQueuer,
    "huey": Huey,
    "flask": Flask,
}
READY_MADE = ("huey", "pgqueuer")
PEERS = ("valkey", *READY_MADE, "flask")


class Measure(NamedTuple):
    title: str
    run: Callable
    # Picks the better of two scores.
    best: Callable
    systems: tuple[str, ...]
    disks: tuple[str, ...] = DISKS

    @property
    def has_peers(self):
        return not set(self.systems).isdisjoint(PEERS)


MEASURES = {
    "accept": Measure("Accepted webhooks a second", speed.accept, max, ("ours", "edge", *PEERS)),
    "reply": Measure("Webhook to reply, events a second", speed.reply, max, ("ours", "ours-default", *PEERS)),
    "idle": Measure("Idle webhook to reply, median ms", speed.idle, min, ("ours", "edge")),
    "maintenance": Measure("Ack p99 during retention and backup, ms", scale.maintenance, min, ("ours",)),
    "crowd": Measure("5,000 users at once, 5 s turns", operating.crowd, min, ("ours-init",)),
    "model": Measure(
        "Answers a second, openai_compat",
        partial(operating.remote, "openai_compat"),
        max,
        ("ours", "release"),
    ),
    "bot": Measure(
        "Events a second to a forwarded bot", partial(operating.remote, "webhook"), max, ("ours",)
    ),
    "replay": Measure("Live p99 during a replay, ms", gateway.replay, min, ("ours",)),
    "copy": Measure("Throughput with one copy", gateway.copy, max, ("ours",)),
    "million": Measure("Throughput with a full inbox", scale.million, max, ("ours",)),
    "neighbour": Measure(
        "Reply p99 beside 50,000 stuck events, ms", outage.neighbour, min, ("ours",), ("local",)
    ),
    "recovery": Measure(
        "First answer after a model's return, s", outage.recovery, min, ("ours",), ("local",)
    ),
    "operator": Measure(
        "Pages, RPC and list with a full inbox", console.operator, min, ("ours",), ("local",)
    ),
    "conversations": Measure(
        "Conversations pages and searches, ms", conversations.staff, min, ("ours",), ("local",)
    ),
    "footprint": Measure(
        "The idle process tree", operating.footprint, min, ("ours-default", "release"), ("local",)
    ),
    "soak": Measure("Memory growth in a soak", operating.soak, min, ("ours-default",), ("local",)),
}


class Target(NamedTuple):
    measure: str
    figure: str
    system: str
    comparison: str
    # By disk.
    bounds: dict[str, float]
    # The bound is on the ratio to the best of `rivals`, not on the figure itself.
    relative: bool = False
    rivals: tuple[str, ...] = READY_MADE
    # With `relative`, the bound is on the difference instead of the ratio.
    difference: bool = False


def _both(bound):
    return dict.fromkeys(DISKS, bound)


TARGETS = (
    Target(
        "accept", "per_second", "ours", ">=", {"local": 0.7, "slow": 1.2}, relative=True, rivals=("valkey",)
    ),
    Target("accept", "per_second", "ours", ">=", {"slow": 10}, relative=True),
    Target("reply", "per_second", "ours", ">=", {"local": 2, "slow": 8}, relative=True),
    Target("accept", "per_second", "edge", ">=", _both(2), relative=True, rivals=("pgqueuer",)),
    Target("idle", "median_ms", "edge", "<=", _both(20), relative=True, rivals=("ours",), difference=True),
    Target("maintenance", "ack_p99_ms", "ours", "<=", _both(100)),
    Target("crowd", "pushed", "ours-init", "<=", _both(0)),
    Target("crowd", "peak_pss_mb", "ours-init", "<=", _both(600)),
    Target("crowd", "threads_left", "ours-init", "<=", _both(0)),
    Target("crowd", "descriptors_left", "ours-init", "<=", _both(operating.KEPT_DESCRIPTORS)),
    Target("model", "per_second", "ours", ">=", _both(0.8), relative=True, rivals=("release",)),
    Target("replay", "live_p99_ms", "ours", "<=", _both(1000)),
    Target("replay", "growth_percent", "ours", "<=", _both(5)),
    Target("copy", "share_with_lag", "ours", ">=", _both(2 / 3)),
    Target("million", "share_of_empty", "ours", ">=", _both(0.8)),
    Target("neighbour", "p99_ms", "ours", "<=", {"local": 1000}),
    Target("recovery", "first_answer_s", "ours", "<=", {"local": 2}),
    Target("operator", "slowest_request_ms", "ours", "<=", {"local": 100}),
    Target("operator", "list_command_ms", "ours", "<=", {"local": 400}),
    Target("conversations", "slowest_request_ms", "ours", "<=", {"local": 100}),
    Target("footprint", "pss_mb", "ours-default", "<=", {"local": 135}),
    # PSS depends on the machine's libraries, and on which other programs share them.
    Target("footprint", "pss_mb", "ours-default", "<=", {"local": 1}, relative=True, rivals=("release",)),
    Target("footprint", "after_work_pss_mb", "ours-default", "<=", {"local": 200}),
    Target("footprint", "cpu_percent", "ours-default", "<=", {"local": 1}),
    # "No growth", less the noise of the allocator and of pages shared with other programs.
    Target("soak", "growth_percent", "ours-default", "<=", {"local": 1}),
)
