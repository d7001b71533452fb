"""The base of stored codes that each carry an explanation for the operator."""

from enum import StrEnum
from typing import Self

from ingress.platform.translations import OperatorText


class ExplainedCode(StrEnum):
    explanation: OperatorText

    def __new__(cls, code: str, explanation: OperatorText) -> Self:
        member = str.__new__(cls, code)
        member._value_, member.explanation = code, explanation
        return member
