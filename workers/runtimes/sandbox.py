"""The bubblewrap sandbox: an empty file system, into which only what a turn needs is mounted."""

import importlib.util
import os
import shutil
import stat
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import attrs
import tomlkit

from ingress.config.employee import Employee
from ingress.platform.home import Home
from workers.runtimes.base import RuntimeUnavailable, TurnFailed

# Only these parts of /etc are shown, because /etc also contains secrets.
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/passwd", "/etc/group"),
    *("/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/fonts"),
    *("/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates"),
)
_WATCH_SECONDS = 0.1


class Sandbox:
    def __init__(self, home: Home, employee: Employee, workspace: Path) -> None:
        self._home, self._employee, self._workspace = home, employee, workspace
        self._settings = employee.folder / "agent.toml"
        self._settings_inode = self._settings.lstat().st_ino
        self._closed, self._replaced = threading.Event(), False
        self._status, self.status_fd = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)

    def wrap(self, argv: Sequence[str], programs: Sequence[Path], attachments: Path | None) -> list[str]:
        """The command line that runs `argv` inside. Its process must inherit `status_fd`."""
        if not (bwrap := shutil.which("bwrap")):
            raise RuntimeUnavailable("the sandbox needs bwrap: install the package bubblewrap")
        return [
            *(bwrap, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent"),
            *(["--share-net"] if self._employee.settings.container.network_access else []),
            *("--json-status-fd", str(self.status_fd)),
            *("--setenv", "HOME", "/tmp", "--setenv", "TMPDIR", "/tmp"),
            *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
            *(str(word) for mount in self._mounts(programs, attachments) for word in mount),
            *("--chdir", str(self._employee.folder), "--", *argv),
        ]

    def watch(self, kill: Callable[[], None]) -> None:
        """Kill the sandbox if agent.toml is replaced from outside.

        Linux then drops the read-only mount, which would let the employee read and change the real file.
        """

        def loop() -> None:
            with suppress(OSError):
                while self._settings.lstat().st_ino == self._settings_inode:
                    if self._closed.wait(_WATCH_SECONDS):
                        return
            self._replaced = True
            kill()

        threading.Thread(target=loop, daemon=True).start()

    def explain(self, status: int) -> None:
        """Raise if the sandbox, and not its program, is why bwrap ended with this status."""
        if self._replaced:
            raise TurnFailed("agent.toml was replaced under a running sandbox")
        # bwrap reports an exit code only for a program that it did start.
        with suppress(BlockingIOError):
            if status < 0 or b'"exit-code"' in os.read(self._status, 1 << 16):
                return
        raise RuntimeUnavailable("the sandbox, or the program in it, cannot start: run `duduclaw doctor`")

    def close(self) -> None:
        self._closed.set()
        os.close(self._status)
        os.close(self.status_fd)

    def _mounts(self, programs: Sequence[Path], attachments: Path | None) -> Iterator[tuple[str | Path, ...]]:
        folder = self._employee.folder
        persona, all_attachments = folder / "SOUL.md", folder / "attachments"
        # Create these if they are missing. Otherwise the employee could create one as a link to a file that
        # the service would then read.
        with suppress(FileExistsError):
            os.mknod(persona, stat.S_IFREG | 0o600)
        all_attachments.mkdir(mode=0o700, exist_ok=True)
        refuse_links(folder)

        shown = [*map(Path, _SYSTEM), *_installation()]
        for path in shown:
            yield "--ro-bind-try", path, path
        # Hide the home, in case it lies inside one of those paths.
        yield "--tmpfs", self._home.root
        # The employee may have made a link in its own folder, so the target of such a link is never mounted.
        for program in (path for path in programs if not path.is_relative_to(folder)):
            for path in {program, program.resolve()}:
                if not any(map(path.is_relative_to, shown)):
                    yield "--ro-bind", path, path
        yield "--ro-bind", self._workspace, self._workspace
        yield "--bind", folder, folder
        yield "--ro-bind", self._settings_without_secrets(), self._settings
        yield "--ro-bind", persona, persona
        yield "--tmpfs", all_attachments
        if attachments:
            yield "--ro-bind-try", attachments, attachments
        yield "--remount-ro", all_attachments
        yield "--remount-ro", self._home.root

    def _settings_without_secrets(self) -> Path:
        copy = self._workspace / "agent.toml"
        public = attrs.asdict(
            self._employee.settings,
            filter=lambda field, value: bool(field.repr) and field.name != "url" and value is not None,
        )
        copy.write_text(tomlkit.dumps(public), encoding="utf-8")
        return copy


def is_offline(employee: Employee) -> bool:
    """Only a sandbox can keep a process from the network."""
    return employee.sandboxed and not employee.settings.container.network_access


def refuse_links(folder: Path) -> None:
    """A mount protects a link's target, and leaves the link itself free to be replaced."""
    for name in ("agent.toml", "SOUL.md", "attachments"):
        if (folder / name).is_symlink():
            raise RuntimeUnavailable(f"{name} of a sandboxed employee must not be a symbolic link")


def _installation() -> list[Path]:
    """What `duduclaw` needs to run inside. An editable install keeps its packages outside the prefix."""
    specs = filter(None, map(importlib.util.find_spec, ("cli", "simulator", "workers", "ingress")))
    packages = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    # A virtual environment's interpreter is a link, which may reach the base installation by another name.
    interpreter = os.path.realpath(sys.base_prefix)
    return list(dict.fromkeys(map(Path, (sys.base_prefix, interpreter, sys.prefix, *packages))))
