"""Runs the private listener's blocking work on a few threads. Each call has its own database connections.

The event loop also carries a forwarded bot's replies, and must never wait for SQLite, Argon2 or a template.
"""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import TypeVar

import apsw

from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.operations import audit, sign_in
from ingress.operations.users import Role, User, Users
from ingress.platform import sqlite
from ingress.platform.errors import Refused
from ingress.platform.threads import run_in_thread
from ingress.platform.translations import Language, OperatorText
from ingress.process import ProcessContext

T = TypeVar("T")

_MAX_WAITING = 64
_SIGN_IN = OperatorText("you are not signed in, or your session has ended")
_FORBIDDEN = OperatorText("this needs the {role} role")


class _SettingsInLanguage(Settings):
    """The same settings, for a reader who has chosen a language."""

    def __init__(self, settings: Settings, language: Language) -> None:
        vars(self).update(vars(settings))
        self._language = language

    def language(self) -> Language:
        return self._language


class RequestContext:
    """What one request works with, on its thread."""

    user: User

    def __init__(self, context: ProcessContext, language: Language | None) -> None:
        self.settings = _SettingsInLanguage(context.settings, language) if language else context.settings
        self.registry = context.registry
        self.home, self.language = self.settings.home, self.settings.language()
        self.opened = ExitStack()

    @cached_property
    def inbox(self) -> Inbox:
        return self.opened.enter_context(Inbox(self.home))

    @cached_property
    def users(self) -> Users:
        return self.opened.enter_context(Users(self.home, self.language))

    def identify(self, token: str) -> None:
        """Set `user` from the token. Nothing is cached, so a new role or a sign-out acts at once."""
        if not (user := sign_in.user_of_token(self.users, token)):
            raise Refused(_SIGN_IN(self.language), "unauthorized")
        self.user, self.users.actor = user, user.email

    def require(self, role: Role, audited_as: str | None) -> None:
        if not self.user.may(role):
            raise self.audit_refusal(Refused(_FORBIDDEN(self.language, role=role), "forbidden"), audited_as)
        if audited_as:
            # Open the inbox now. If that failed later, the operation would not start, and nothing would write
            # the audit line.
            try:
                self.inbox  # noqa: B018
            except Refused as error:
                raise self.audit_refusal(error, audited_as) from None

    def audit_refusal(self, error: Refused, audited_as: str | None) -> Refused:
        """Write the audit line of a call that is refused before its operation, which would write its own."""
        if audited_as:
            audit.refusal(self.home, audited_as, error, actor=self.user.email)
        return error


class RequestExecutor:
    def __init__(self, context: ProcessContext, threads: int) -> None:
        self._context = context
        self._free = asyncio.Semaphore(threads)
        self._waiting = 0

    async def run(self, work: Callable[[RequestContext], T], language: Language | None = None) -> T:
        """Raises Refused."""
        if self._waiting >= _MAX_WAITING:
            raise Refused("too many requests are waiting: try again in a moment", "busy")
        self._waiting += 1
        try:
            await self._free.acquire()
        finally:
            self._waiting -= 1
        working: asyncio.Future[T] = run_in_thread(self._work, work, language)
        # If the client disconnects, this call is cancelled but the thread runs on. So the semaphore is
        # released only when the thread ends.
        working.add_done_callback(lambda _: self._free.release())
        return await asyncio.shield(working)

    def _work(self, work: Callable[[RequestContext], T], language: Language | None) -> T:
        context = RequestContext(self._context, language)
        try:
            with context.opened:
                return work(context)
        except apsw.Error as error:
            raise sqlite.refusal(error) or error from None


class Executors:
    """Separate executors, so that password checks, operators and /metrics never wait for each other."""

    def __init__(self, context: ProcessContext) -> None:
        # Passwords are checked one at a time, because each hash takes 64 MiB.
        self.passwords = RequestExecutor(context, 1)
        self.operators = RequestExecutor(context, 4)
        self.metrics = RequestExecutor(context, 1)
