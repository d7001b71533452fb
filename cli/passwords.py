"""Reading a new password from the terminal or from standard input."""

import sys

import click

from ingress.operations import passwords
from ingress.platform.errors import Refused
from ingress.platform.translations import Language, OperatorText

_PASSWORD = OperatorText("Password")
_AGAIN = OperatorText("Repeat for confirmation")

password_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input instead of asking for it."
)


def read_password(language: Language, from_stdin: bool) -> str:
    if not from_stdin:
        if not sys.stdin.isatty():
            raise click.UsageError("without a terminal, give the password with --password-stdin")
        return str(
            click.prompt(_PASSWORD(language), hide_input=True, confirmation_prompt=_AGAIN(language), err=True)
        )
    data = sys.stdin.buffer.read(8 * passwords.MAX_LENGTH)
    try:
        return data.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise Refused("the password on standard input is not UTF-8 text", "invalid_password") from None
