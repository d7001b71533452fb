"""The name that config.toml gives to the account of an event."""

from contextlib import suppress

from ingress.config.schema import Unreadable
from ingress.config.settings import Settings
from ingress.inbox import credentials
from ingress.inbox.storage.connection import Inbox
from ingress.platform.errors import Refused
from ingress.platform.translations import Language, OperatorText

_UNKNOWN = OperatorText("config.toml has no account named {name}")


def unknown(language: Language, name: str) -> Refused:
    return Refused(_UNKNOWN(language, name=name), "invalid_params")


class AccountNames:
    """For one report. An account keeps its name while its settings have a mistake."""

    def __init__(self, inbox: Inbox, settings: Settings) -> None:
        self._inbox = inbox
        self._by_credential: dict[str, str] = {}
        with suppress(Unreadable):
            view = settings.latest()
            names = {number: name for name, number in view.intake.numbers.items()}
            numbers = view.accounts.recent().by_credential
            self._by_credential = {credential: names[number] for credential, number in numbers.items()}

    def of(self, credential: str, destination: str) -> str | None:
        """None if the account has been removed, or config.toml cannot be read."""
        if name := self._by_credential.get(credential):
            return name
        # The token or the secret has been replaced since the event arrived.
        others = [credentials.of_pair(self._inbox, credential)]
        others += sorted(credentials.of_destination(self._inbox, destination))
        return next((self._by_credential[one] for one in others if one in self._by_credential), None)
