"""On another user's home, root acts as that user, so that the service can open the files that it writes."""

import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ingress.platform.errors import Refused
from ingress.platform.home import Home


def become(home: Home) -> None:
    """Become the home's owner permanently. A command that starts other programs must use this."""
    if owner := _adopt_groups(home):
        os.setresuid(owner, owner, owner)
        with suppress(KeyError):
            account = pwd.getpwuid(owner)
            os.environ.update(HOME=account.pw_dir, USER=account.pw_name, LOGNAME=account.pw_name)


@contextmanager
def acting(home: Home) -> Iterator[None]:
    """Act as the home's owner for a while.

    This is for a command that also needs a file that only root can open.
    """
    groups, group = os.getgroups(), os.getresgid()
    if not (owner := _adopt_groups(home)):
        yield
        return
    os.setresuid(owner, owner, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(*group)
        os.setgroups(groups)


def _adopt_groups(home: Home) -> int | None:
    """The user to change to, if there is one."""
    try:
        folder = home.root.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except PermissionError:
        folder = None
    if folder and not stat.S_ISDIR(folder.st_mode):
        raise Refused(f"{home.root} is not a folder: set DUDUCLAW_HOME to one", "no_home")
    if folder is None or not os.access(home.root, os.R_OK | os.X_OK):
        raise Refused(f"{home.root} belongs to another user: run this with sudo", "permission_denied")
    if os.geteuid() != 0 or folder.st_uid == 0:
        return None
    try:
        account = pwd.getpwuid(folder.st_uid)
        group, groups = account.pw_gid, os.getgrouplist(account.pw_name, account.pw_gid)
    except KeyError:
        group, groups = folder.st_gid, []
    os.setgroups(groups)
    os.setresgid(group, group, group)
    return folder.st_uid
