"""The service under test, with its disk, its settings, its runtime and a LINE that keeps a record."""

import queue
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.chaos.ledger import Ledger, Shown, now
from tests.chaos.listener import Listener
from tests.chaos.receivers import Receivers
from tests.chaos.runtime import Runtime
from tests.chaos.settings import Settings
from tests.ports import hold_port
from tests.programs import need
from tests.service import Service

_CHATS = 40


class Chat(NamedTuple):
    user: str
    group: str | None
    # An index of `Stage.accounts`.
    account: int

    @property
    def id(self):
        return self.group or self.user


class Screens(list):
    """Takes the place of the simulator's list of what it has accepted."""

    def __init__(self, ledger):
        self._ledger = ledger
        # Of each card that has been shown: its turn's number, its chat and its buttons.
        self.cards = queue.Queue()

    def append(self, sent):
        super().append(sent)
        account = sent.account.destination
        self._ledger.shown += [Shown(sent.to, text, sent.reply_token, now(), account) for text in sent.texts]
        if sent.texts and sent.texts[0].startswith("card "):
            buttons = [item["action"] for item in sent.messages[-1]["quickReply"]["items"]]
            self.cards.put((int(sent.texts[0].split()[1]), sent.to, buttons))


class Stage(Service):
    def __init__(self, folder, seed, sabotage=None):
        super().__init__(folder)
        self.allow_timed_calls()
        self.seed, self._sabotage = seed, sabotage
        self.ledger, self.closing = Ledger(), threading.Event()
        # How many events were waiting when the Admin last looked.
        self.backlog = 0
        self.counts, self._counting = Counter(), threading.Lock()
        self.line.sent = Screens(self.ledger)
        users = [self.line.user() for _ in range(_CHATS)]
        self.accounts = [self.line.account, self.line.add_account(), self.line.add_account()]
        self.chats = [
            Chat(user, None if n % 3 else self.line.group(user), n % 4 % 3) for n, user in enumerate(users)
        ]

    def __enter__(self):
        shim, source = self.folder / "disk.so", Path(__file__).with_name("disk.c")
        subprocess.run([need("cc"), "-O2", "-shared", "-fPIC", "-o", shim, source], check=True)
        (self.folder / "disk").write_text("-")
        self.environment |= {"LD_PRELOAD": str(shim), "CHAOS_DISK": str(self.folder / "disk")}
        self._held = [hold_port() for _ in range(4)]
        *self.ports, dead_port = [held.getsockname()[1] for held in self._held]
        # Whatever becomes of the settings, a call to LINE's real address ends on this machine.
        self.environment["HTTPS_PROXY"] = f"http://127.0.0.1:{dead_port}"
        self.line.__enter__()
        self.line_listener, self.receivers = Listener(self.line._respond), Receivers(self.ledger)
        reply_url = f"http://127.0.0.1:{self.ports[2]}/v2/bot/message/reply"
        self.runtime = Runtime(self.seed, self.ledger, reply_url, self._token_of)
        self.settings = Settings(self)
        return self

    def __exit__(self, *error):
        self.runtime.stop()
        super().__exit__(*error)
        self.line_listener.close()
        self.receivers.listener.close()
        for held in self._held:
            held.close()

    def command(self, *arguments):
        if not self._sabotage:
            return super().command(*arguments)
        return [sys.executable, "-m", "tests.chaos.sabotage", self._sabotage, *arguments]

    def account_of(self, chat):
        return self.accounts[chat.account]

    def _token_of(self, destination):
        return next(account.token for account in self.accounts if account.destination == destination)

    def count(self, name):
        with self._counting:
            self.counts[name] += 1

    def set_disk(self, state):
        """See disk.c."""
        with (self.folder / "disk").open("r+") as file:
            file.write(state)

    def kill(self):
        """A turn's child that its worker has not guarded yet ends when it reads its closed input."""
        if self.process and self.process.poll() is None:
            for child in self.processes().get("turn's child", []):
                with suppress(psutil.NoSuchProcess):
                    child.resume()
        super().kill()

    def restart(self):
        """As systemd would. Each life gets a log of its own, since `start` reads the whole of it."""
        self.kill()
        (self.folder / "log").rename(self.folder / f"log.{len(list(self.folder.glob('log.*'))):03}")
        try:
            self.start()
        except AssertionError:
            self.count("starts refused on a bad disk or a locked database")
            return False
        return True

    @property
    def whole_log(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("log.*"))) + self.log

    def processes(self):
        """The living ones, by kind."""
        supervisor = psutil.Process(self.process.pid)
        found = {"supervisor": [supervisor]}

        def note(kind, process):
            if process.status() != psutil.STATUS_ZOMBIE:
                found.setdefault(kind, []).append(process)

        family = supervisor.children(recursive=True)
        for process in family:
            with suppress(psutil.Error):
                title = " ".join(process.cmdline())
                if title.startswith("gunicorn: "):
                    part = "arbiter" if "master" in title else "server"
                    note(f"{title.partition('[duduclaw ')[2].partition(']')[0]} {part}", process)
                elif title.startswith("duduclaw "):
                    note(title.split()[1].partition("-")[0], process)
                elif "/dev/tcp/" in title:
                    note("turn's child", process)
        return found
