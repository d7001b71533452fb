"""A real PostgreSQL server in a scratch folder, listening on loopback."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import psycopg

from tests.ports import hold_port
from tests.programs import need
from tests.service import wait_for

_SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
shared_buffers = 32MB
dynamic_shared_memory_type = mmap
wal_retrieve_retry_interval = 200ms
"""


def _programs():
    # Debian keeps the server's programs out of PATH.
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return Path(need("initdb", *map(str, reversed(debian)))).resolve().parent


class Postgres:
    """With `primary`, it is a replica of the server that listens on that port."""

    def __init__(self, *, primary=None, parent=None, environment=None):
        self._programs, self._primary, self._parent = _programs(), primary, parent
        self._environment, self._numbers, self.process = environment or {}, count(1), None

    def __enter__(self):
        # Not under pytest's folder, which only its owner can enter.
        self.folder = Path(tempfile.mkdtemp(prefix="duduclaw-postgres-", dir=self._parent))
        self._options = {"env": {"HOME": str(self.folder), "PATH": os.defpath}, "cwd": self.folder}
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self._held = hold_port()
        self.port = self._held.getsockname()[1]
        try:
            self._create()
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *error):
        self.kill()
        self._held.close()
        shutil.rmtree(self.folder)

    def _create(self):
        if self._primary:
            source = f"postgresql://postgres@127.0.0.1:{self._primary}?application_name=replica"
            self._run("pg_basebackup", "-d", source, "-D", "data", "-R", "-c", "fast", "--no-sync")
        else:
            self._run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "--no-locale", "--no-sync")
            with (self.folder / "data/postgresql.conf").open("a") as file:
                file.write(_SETTINGS)

    def _run(self, program, *arguments):
        done = subprocess.run([self._programs / program, *arguments], capture_output=True, **self._options)
        assert done.returncode == 0, done.stderr

    def start(self):
        options = self._options | {"env": self._options["env"] | self._environment}
        with (self.folder / "log").open("ab") as log:
            command = [self._programs / "postgres", "-D", "data", "-p", str(self.port)]
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
            )
        wait_for(self._answers, 60)
        return self

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")

    def signal_all(self, number):
        signal_family(self.process, number)

    def kill(self):
        if self.process and self.process.poll() is None:
            # This ends every process with no checkpoint, as a crash does, but frees the shared memory.
            self.signal_all(signal.SIGCONT)
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()

    def url(self, database="postgres", port=None):
        return f"postgresql://postgres@127.0.0.1:{port or self.port}/{database}"

    def sql(self, query, *values, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True, client_encoding="utf8") as connection:
            cursor = connection.execute(query, values or None)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        name = f"edge{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return name

    def configure(self, name, value):
        self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.sql("SELECT pg_reload_conf()")
        wait_for(lambda: self.sql(f"SHOW {name}") == [(value,)])

    def promote(self):
        """Make this replica the primary. It has no replica of its own to wait for."""
        assert self.sql("SELECT pg_promote()") == [(True,)]
        self.configure("synchronous_standby_names", "")


def signal_family(process, number):
    parent = psutil.Process(process.pid)
    parent.send_signal(number)
    # Twice, since a child may have forked while the first round was on its way.
    for _ in range(2):
        with suppress(psutil.NoSuchProcess):
            for child in parent.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.send_signal(number)
