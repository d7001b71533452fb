"""Whether work can move. A pause is the operator's own choice, and is healthy."""

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.inbox import identity
from ingress.platform import sqlite
from ingress.platform.registry import ProcessRegistry
from ingress.routing import validation

SINGLE_PROCESSES = ("webhook", "decision", "scheduler", "admin", "proxy", "relay", "edge")


def problems(settings: Settings, registry: ProcessRegistry) -> list[str]:
    """Codes only: /healthz is public."""
    found, entries = _settings_problems(settings, registry), registry.entries
    living = [entry for entry in entries.values() if entry.alive]
    if identity.moved(settings.home):
        found.append("inbox_moved")
    if any(map(sqlite.orphaned_wal, (settings.home.sessions, settings.home.users))):
        found.append("database_missing")
    if any(entry.failing for entry in living):
        found.append("inbox_unavailable")
    if not any(entry.name.startswith("worker") for entry in living):
        found.append("workers_down")
    found += [f"{name}_down" for name in SINGLE_PROCESSES if name in entries and not entries[name].alive]
    if any(entry.name == "relay" and not entry["relay_connected"] for entry in living):
        found.append("relay_disconnected")
    if entries["scheduler"]["runtimes_down"]:
        found.append("runtime_down")
    if entries["scheduler"]["token_rejected"]:
        found.append("token_rejected")
    if any(entry.name == "edge" and not entry["edge_connected"] for entry in living):
        found.append("edge_unreachable")
    stalled = {entry.name for entry in living if entry.stalled}
    if stalled - {"scheduler"}:
        found.append("claims_failing")
    if "scheduler" in stalled:
        found.append("scheduler_failing")
    return found


def _settings_problems(settings: Settings, registry: ProcessRegistry) -> list[str]:
    found = []
    try:
        view = settings.latest()
        if not view.config.channel_ingress.line_enabled:
            found.append("line_disabled")
        if not view.accounts.any_usable:
            found.append("no_credentials")
        view.access  # noqa: B018
    except Unreadable:
        found.append("settings_unreadable")
    # The full check reads every employee, so it is repeated here only while the scheduler finds a problem.
    if not found and registry.entries["scheduler"]["settings_problem"]:
        try:
            validation.check(view)
        except Unreadable:
            found.append("settings_incomplete")
    return found
