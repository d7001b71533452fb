"""The one-time restore marker, and whether a restore is under way. Every start looks at both."""

from contextlib import suppress

from ingress.platform.home import Home, sync_folder, write_private

TEXT = b"This home came from a backup. At its next start the service holds what was waiting.\n"
# The marker has this text until the archive's own marker replaces it. Until then, no data has been restored.
_ANNOUNCEMENT = b"A restore is about to begin.\n"


def pending(home: Home) -> bool:
    # The names are checked in the order in which the folder is renamed, so that a rename cannot hide it.
    return (home.restore / "staged").exists() or home.half_restored


def announce(home: Home) -> None:
    write_private(home.restore_marker, TEXT if is_from_backup(home) else _ANNOUNCEMENT)


def is_from_backup(home: Home) -> bool:
    """Whether the data is from a backup. An empty file that an operator made says so too."""
    with suppress(OSError):
        return home.restore_marker.read_bytes() != _ANNOUNCEMENT
    return home.restore_marker.is_file()


def drop(home: Home) -> None:
    if home.restore_marker.is_file():
        home.restore_marker.unlink()
        sync_folder(home.root)
