"""The bubblewrap sandbox: an empty world, into which only what a turn needs is mounted."""

import importlib.util
import os
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import attrs
import tomlkit

from ingress.home import Home
from ingress.policy.employee import Employee
from workers.runtimes.base import RuntimeUnavailable, TurnFailed

# Of /etc only these: it is also where secrets are kept.
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/passwd", "/etc/group"),
    *("/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/fonts"),
    *("/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates"),
)


class Sandbox:
    def __init__(self, home: Home, employee: Employee, workspace: Path) -> None:
        self._home, self._employee, self._workspace = home, employee, workspace
        self._settings = employee.folder / "agent.toml"
        self._settings_inode = self._settings.lstat().st_ino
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

    def require_started(self) -> None:
        """After bwrap has exited. It reports an exit code only for a program that it did start."""
        with suppress(BlockingIOError):
            if b'"exit-code"' in os.read(self._status, 1 << 16):
                return
        raise RuntimeUnavailable("the sandbox, or the program in it, cannot start: run `duduclaw doctor`")

    def require_intact(self) -> None:
        """Linux drops a mount whose file is replaced from outside, which would leave the settings open."""
        with suppress(OSError):
            if self._settings.lstat().st_ino == self._settings_inode:
                return
        raise TurnFailed("agent.toml was replaced under a running sandbox")

    def close(self) -> None:
        os.close(self._status)
        os.close(self.status_fd)

    def _mounts(self, programs: Sequence[Path], attachments: Path | None) -> Iterator[tuple[str | Path, ...]]:
        folder = self._employee.folder
        persona, all_attachments = folder / "SOUL.md", folder / "attachments"
        # What is missing could be created from inside, as a link to a file that the service would then read.
        with suppress(FileExistsError):
            os.mknod(persona, stat.S_IFREG | 0o600)
        all_attachments.mkdir(mode=0o700, exist_ok=True)
        for path in (self._settings, persona, all_attachments):
            if path.is_symlink():
                raise RuntimeUnavailable(f"{path.name} of a sandboxed employee must not be a symbolic link")

        shown = [*map(Path, _SYSTEM), *_installation()]
        for path in shown:
            yield "--ro-bind-try", path, path
        # In case the home lies inside one of those.
        yield "--tmpfs", self._home.root
        for path in programs:
            if not any(map(path.is_relative_to, (*shown, folder))):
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


def _installation() -> list[Path]:
    """What `duduclaw` needs to run inside. An editable install keeps its packages outside the prefix."""
    specs = filter(None, map(importlib.util.find_spec, ("cli", "workers", "ingress")))
    packages = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    # A virtual environment's interpreter is a link, which may reach the base installation by another name.
    interpreter = os.path.realpath(sys.base_prefix)
    return list(dict.fromkeys(map(Path, (sys.base_prefix, interpreter, sys.prefix, *packages))))
