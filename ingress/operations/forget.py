"""Erasing all that the service holds of one person, and saying what it cannot reach.

Each step can be repeated, and the link from the person to their events goes last. So an erasure that was
interrupted is finished by asking for it again.
"""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ingress.config.settings import Settings
from ingress.conversations import attachments
from ingress.conversations.history import History
from ingress.inbox import people
from ingress.inbox.events import Event
from ingress.inbox.lifecycle import Status
from ingress.inbox.people import Person
from ingress.inbox.storage.connection import Inbox
from ingress.operations import actions, audit, edge_access
from ingress.platform import clock
from ingress.platform.digests import mask, mask_ids
from ingress.platform.errors import Refused
from ingress.platform.home import Home
from ingress.platform.translations import Language, OperatorText

AUDITED_AS = "conversations_forget"

# So that webhooks get the write lock between two batches.
_BATCH = 200
_WAL_SECONDS = 10

_BAD_USER = OperatorText("user must be the LINE id of a person, or its # digest")
_NOT_REACHED = {
    "edge": OperatorText("The edge was not erased. Run this again once it can be reached."),
    "wal": OperatorText("A reader keeps old pages in the inbox's WAL. Run this again once it has ended."),
    "copies_of_data": OperatorText("Backups, and copies from upgrades and restores, are unchanged:"),
    "settings": OperatorText("These settings files name the person:"),
    "files": OperatorText("These delivered files were kept, since they are not the person's alone:"),
    "audit": OperatorText("The audit file keeps the person's digest, and the notes that operators wrote."),
    "elsewhere": OperatorText(
        "Out of reach: LINE, the model provider, your bot, receivers of copies, backups kept elsewhere, "
        "exports, a standby host, other files that an employee wrote, and what other people said about the "
        "person."
    ),
}


def request(language: Language, user: object, note: object) -> tuple[Person, str]:
    """Check the operator's input, and return the person and the note. Raises Refused."""
    typed = (actions.text(language, "user", user, 100) or "").lower()
    if re.fullmatch(r"u[0-9a-f]{32}", typed):
        person = Person(mask(typed.capitalize()), typed.capitalize())
    elif re.fullmatch(r"#?[0-9a-f]{12}", typed):
        person = Person("#" + typed.removeprefix("#"), None)
    else:
        raise Refused(_BAD_USER(language), "invalid_params")
    return person, mask_ids(actions.required_note(language, note))


def run(inbox: Inbox, settings: Settings, actor: str, user: object, note: object) -> dict[str, Any]:
    """The caller has checked that an Admin wants this."""
    home, language = inbox.home, settings.language()
    person, reason = request(language, user, note)
    if not person.line_id:
        person = people.with_digest(inbox, person.masked)
    # The edge comes first, or it could hand the events to this host again.
    unfinished = [] if _erase_at_edge(settings, person) else ["edge"]

    found = people.events_of(inbox, person)
    seqs = [event.seq for event in found]
    own_chats = sorted({event.chat for event in found if event.conversation == person.line_id})
    for batch in _batches(seqs):
        with inbox.transaction():
            people.erase_content(inbox, batch)
    messages = _erase_history_and_attachments(home, person, found, own_chats)
    kept_files = _erase_delivered_files(inbox, seqs)
    for table, column, rows in people.mentions(inbox, person):
        for batch in _batches(rows):
            with inbox.transaction():
                people.erase_mentions(inbox, person, table, column, batch)
    with inbox.transaction():
        people.erase_records(inbox, person, own_chats)
    for batch in _batches(seqs):
        with inbox.transaction():
            people.anonymise(inbox, person, batch)
    if not _empty_wal(inbox):
        unfinished.append("wal")

    result: dict[str, Any] = {
        "user": person.masked,
        "events": len(found),
        "messages": messages,
        "finished": not unfinished,
    }
    audit.record(home, AUDITED_AS, actor=actor, note=reason, **result)
    paths = {"copies_of_data": _copies(home), "settings": _settings_naming(home, person), "files": kept_files}
    kinds = [*unfinished, *(kind for kind in paths if paths[kind]), "audit", "elsewhere"]
    return result | {
        "not_reached": [
            {
                "kind": kind,
                "message": _NOT_REACHED[kind](language),
                "paths": [mask_ids(str(path.relative_to(home.root))) for path in paths.get(kind, ())],
            }
            for kind in kinds
        ]
    }


def _batches(numbers: Sequence[int]) -> Iterator[Sequence[int]]:
    return (numbers[start : start + _BATCH] for start in range(0, len(numbers), _BATCH))


def _erase_at_edge(settings: Settings, person: Person) -> bool:
    try:
        edge_access.forget(settings, person.masked)
    except Refused:
        return False
    return True


def _erase_history_and_attachments(
    home: Home, person: Person, found: Sequence[Event], own_chats: Sequence[str]
) -> int:
    """Returns how many messages the history had."""
    in_groups: dict[str, set[str]] = {event.chat: set() for event in found if event.chat not in own_chats}
    with History(home) as history:
        files = history.attachments_of(person.masked)
        for chat, name in [*files, *((event.chat, event.message_id) for event in found)]:
            if name:
                in_groups.setdefault(chat, set()).add(name.partition(".")[0])
        for chat, message_ids in in_groups.items():
            attachments.erase(home, chat, message_ids)
        for chat in own_chats:
            for folder in home.agents.glob(f"*/attachments/{chat}"):
                attachments.erase_conversation(folder.parents[1], chat)
        unfinished = [event.id for event in found if event.status is not Status.COMPLETED]
        return history.erase_person(person.masked, own_chats, list(in_groups), unfinished)


def _erase_delivered_files(inbox: Inbox, seqs: Sequence[int]) -> list[Path]:
    """Returns those that stay. A file that is older than the request, such as a menu, is the shop's own."""
    kept = []
    for file in people.delivered_files(inbox, seqs):
        folder = inbox.home.agents / file.agent
        if file.shared or not attachments.erase_if_newer(folder, file.path, file.asked_at):
            kept.append(folder / file.path)
    return kept


def _empty_wal(inbox: Inbox) -> bool:
    give_up_at = clock.steady() + _WAL_SECONDS
    while inbox.checkpoint():
        if clock.steady() > give_up_at:
            return False
        time.sleep(0.05)
    return True


def _copies(home: Home) -> list[Path]:
    """Backups and other copies of the data.

    They may be needed for a restore, so they are listed and not changed.
    """
    return sorted([*home.backups.glob("*"), *home.root.glob("*.db.*"), *home.restore.glob("*")])


def _settings_naming(home: Home, person: Person) -> list[Path]:
    names = [name.removeprefix("#").lower().encode() for name in person if name]
    found = []
    for pattern in ("*.toml", "agents/*/agent.toml", "agents/*/SOUL.md", "presets/*/preset.toml"):
        for path in sorted(filter(Path.is_file, home.root.glob(pattern))):
            with suppress(OSError):
                text = path.read_bytes().lower()
                found += [path] if any(name in text for name in names) else []
    return found
