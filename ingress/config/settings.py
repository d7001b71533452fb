"""The settings files of one home, as they are now."""

import os
import re
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from ingress.config import environment, service_file
from ingress.config.access import Access
from ingress.config.accounts import Account, Accounts, Intake
from ingress.config.copies import Receiver
from ingress.config.employee import Employee
from ingress.config.employee_files import EmployeeFiles, is_folder_name
from ingress.config.messages import Wording
from ingress.config.roster import Roster
from ingress.config.schema import Mistake, Unreadable
from ingress.config.service import Config
from ingress.config.watched import Watched
from ingress.line.api import Client
from ingress.line.tokens import stateless_token
from ingress.platform.home import Home
from ingress.platform.translations import Language, operator_language

_LANGUAGE = re.compile(rb"^[^#\n]*\bdefault_language\W+(\w+)", re.IGNORECASE | re.MULTILINE)


class Settings:
    """Keeps what it has parsed, for as long as the files stay the same. Safe to share between threads."""

    def __init__(self, home: Home, *, secrets_only: bool = False) -> None:
        self.home = home
        parse = service_file.parse_for_edge if secrets_only else service_file.parse
        self.config = Watched(home.config, service_file.NAME, partial(parse, variables=environment.of(home)))
        self.access = Watched(home.access, "access.toml", Access)
        self._employees: dict[str, EmployeeFiles] = {}
        self._secrets: dict[str, Watched[str]] = {}
        self._roster: Roster | None = None
        self._shared: tuple[object, View] | None = None

    def latest(self) -> "View":
        """The settings as they are now, for switches and for display. A file may be half-written."""
        return View(self, settled=False)

    def settled(self, moment: object = None) -> "View":
        """The settings from settled files only, for decisions about authority.

        Callers that pass the same object as `moment` share one View.
        """
        shared = self._shared
        if moment is None or shared is None or shared[0] is not moment:
            shared = self._shared = (moment, View(self, settled=True))
        return shared[1]

    def language(self) -> Language:
        """For telling an operator something even when config.toml is what is wrong."""
        try:
            return operator_language(self.latest().salvaged_config.general.default_language)
        except Unreadable:
            return self._language_despite_errors()

    def _language_despite_errors(self) -> Language:
        named = environment.language(environment.of(self.home))
        with suppress(OSError):
            if self.home.config.is_file() and (found := _LANGUAGE.search(self.home.config.read_bytes())):
                named = named or found[1].decode()
        if named:
            return "zh-TW" if named.lower().startswith("zh") else "en"
        return operator_language(Config().general.default_language)

    def employee(self, employee_id: str, settled: bool) -> Employee | None:
        if not is_folder_name(employee_id):
            return None
        if employee_id not in self._employees:
            self._employees[employee_id] = EmployeeFiles(self.home, employee_id)
        return self._employees[employee_id].read(settled=settled)

    def roster(self) -> Roster:
        if self._roster is None or not self._roster.fresh:
            try:
                self._roster = Roster(self.home, self.employee, self._roster)
            except OSError as error:
                raise Unreadable(f"agents/: {error.strerror}") from None
        return self._roster

    def secret(self, value: str, *, settled: bool = False) -> str:
        if not value.startswith("secret://"):
            return value
        source, _, name = value.removeprefix("secret://").partition("/")
        if source == "env" and (found := os.environ.get(name, "").strip()):
            return found
        if source != "file" or "\0" in name:
            cause = (
                "the variable is not set"
                if source == "env"
                else "use secret://env/NAME or secret://file/PATH"
            )
            raise Unreadable(f"secret://{source}/{name if source == 'env' else '...'}: {cause}")
        if name not in self._secrets:
            # secret://file/run/x reads like an absolute path, and secret://file/x like one in the home.
            places = (self.home.root / name, Path("/", name))
            # Unlike Path.exists, this raises nothing for a folder that we may not enter.
            path = next(filter(os.path.exists, places), places[0])
            self._secrets[name] = Watched(path, value, partial(_parse_secret, value))
        return self._secrets[name].settled() if settled else self._secrets[name].latest()


class View:
    """The settings at one moment: each file is read at most once. Every attribute may raise Unreadable."""

    def __init__(self, settings: Settings, *, settled: bool) -> None:
        self.home = settings.home
        self._settings = settings
        self._settled = settled
        self._employees: dict[str, Employee | None] = {}

    @cached_property
    def _file(self) -> service_file.ConfigFile:
        return self._settings.config.settled() if self._settled else self._settings.config.latest()

    @property
    def intake(self) -> Intake:
        return self._file.intake

    @property
    def config(self) -> Config:
        if self._file.mistake:
            raise Mistake(service_file.NAME, self._file.mistake)
        return self._file.config

    @property
    def salvaged_config(self) -> Config:
        """The same as `config`, but in spite of mistakes. It is for starting, alerts and notices."""
        return self._file.config

    @property
    def copies(self) -> tuple[Receiver, ...]:
        if self._file.copies_mistake:
            raise Mistake("copies", self._file.copies_mistake)
        return self.config.channels.line.copies

    @property
    def language(self) -> Language:
        """The language of what operators read."""
        return operator_language(self.config.general.default_language)

    def wording(self, account: Account | None, employee: Employee | None) -> Wording:
        """For what customers read. The employee's language comes first, then the account's."""
        language = (account.language if account else None) or self.salvaged_config.general.default_language
        if employee is None:
            return Wording(language)
        return Wording(employee.settings.agent.language or language, employee.settings.messages)

    @cached_property
    def accounts(self) -> Accounts:
        return Accounts(self.intake, partial(self._settings.secret, settled=self._settled))

    @cached_property
    def access(self) -> Access:
        return self._settings.access.settled() if self._settled else self._settings.access.latest()

    @cached_property
    def roster(self) -> Roster:
        return self._settings.roster()

    def employee(self, employee_id: str) -> Employee | None:
        if employee_id not in self._employees:
            employee = self._settings.employee(employee_id, settled=self._settled)
            if employee is None:
                # An id typed in another letter case.
                alike = [other for other in self.roster.ids if other.casefold() == employee_id.casefold()]
                employee = (
                    self._settings.employee(alike[0], settled=self._settled) if len(alike) == 1 else None
                )
            self._employees[employee_id] = employee
        return self._employees[employee_id]

    def client(self, account: Account) -> Client:
        channels = (self.salvaged_config if self._file.channels_whole else self.config).channels
        api_url = channels.line_api_url.rstrip("/")
        token = stateless_token(api_url, account.channel_id, account.secret) if account.channel_id else None
        return Client(api_url, channels.line_data_url.rstrip("/"), token or account.token)


def _parse_secret(name: str, data: bytes | None) -> str:
    if not (secret := (data or b"").decode("utf-8-sig", "replace").strip()):
        raise Unreadable(f"{name}: the file is {'missing' if data is None else 'empty'}")
    return secret
