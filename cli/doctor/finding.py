"""What a check found, and how to fix it."""

from typing import Literal, NamedTuple

import apsw

from ingress.platform.digests import mask_ids
from ingress.platform.errors import Refused
from ingress.platform.translations import Language, OperatorText

# "note" is for what cannot be checked from here.
Level = Literal["ok", "note", "warning", "problem"]


class Finding(NamedTuple):
    """One line of the report. Calling it returns a copy with the values for its texts."""

    check: str
    level: Level
    message: OperatorText
    fix: OperatorText | None = None
    values: tuple[tuple[str, object], ...] = ()

    def __call__(self, **values: object) -> "Finding":
        return self._replace(values=tuple(values.items()))

    def worded(self, language: Language) -> dict[str, str | None]:
        message, fix = (
            mask_ids(phrase(language, **dict(self.values))) if phrase else None
            for phrase in (self.message, self.fix)
        )
        return {"check": self.check, "level": self.level, "message": message, "fix": fix}


# The message of a finding whose text is already written, such as an error's.
CAUSE = OperatorText("{cause}")

# `host.database_files` reports a database that cannot be read, so the other checks ignore these errors.
DATABASE_ERRORS = (Refused, apsw.Error)
