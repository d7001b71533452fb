"""The one error that a person is meant to read."""


class Refused(Exception):
    """Something cannot be done. The message names the cause and is safe to print or log."""

    def __init__(self, message: str, code: str = "refused") -> None:
        super().__init__(message)
        self.code = code
