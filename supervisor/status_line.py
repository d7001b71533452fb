"""The line that `systemctl status` shows. It is built without opening a database."""

from contextlib import suppress

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.operations import health
from ingress.platform.registry import ProcessRegistry


def status_line(settings: Settings, registry: ProcessRegistry) -> str:
    def total(outcome: str) -> int:
        return int(registry.total(f"webhook:{outcome}") + registry.total(f"relay:{outcome}"))

    state = "Running"
    with suppress(Unreadable):
        if settings.latest().config.channel_ingress.line_paused:
            state = "Paused"
    if problems := health.problems(settings, registry):
        state = f"Needs attention ({', '.join(problems)})"
    return f"{state}; webhooks since start: {total('accepted')} accepted, {total('not_accepted')} refused"
