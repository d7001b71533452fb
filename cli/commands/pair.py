import click

from cli.common import existing_home, json_option, local_time, print_json, print_table, refuse_employee
from ingress.config.settings import Settings
from ingress.inbox import pairings
from ingress.inbox.storage.connection import Inbox
from ingress.operations import audit
from ingress.platform.digests import mask_ids
from ingress.platform.errors import Refused
from ingress.platform.translations import OperatorText

_CODE = OperatorText("Have the user send this within {minutes} minutes: /pair {code}")
_UNKNOWN = OperatorText("that user is not paired: `duduclaw pair list` shows who is")
_REVOKED = OperatorText("{user} is no longer paired.")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def pair(context: click.Context, as_json: bool) -> None:
    """Issue a 6-digit code that lets one LINE user in, where access.toml has require_pairing."""
    if context.invoked_subcommand:
        return
    refuse_employee()
    home = existing_home()
    with Inbox(home) as inbox, inbox.transaction():
        code = pairings.issue(inbox)
    audit.record(home, "pairing_code_issued")
    if as_json:
        print_json({"code": code, "expires_at": inbox.now + pairings.CODE_SECONDS})
    else:
        click.echo(_CODE(Settings(home).language(), code=code, minutes=pairings.CODE_SECONDS // 60))


@pair.command("list")
@json_option
def list_paired(as_json: bool) -> None:
    """List the paired users, by their # digests."""
    with Inbox(existing_home(), read_only=True) as inbox:
        paired = sorted(pairings.paired(inbox).items(), key=lambda pair: pair[1])
    if as_json:
        print_json({"paired": [{"user": user, "since": since} for user, since in paired]})
    else:
        print_table(("user", "since"), [(user, local_time(since)) for user, since in paired])


@pair.command()
@click.argument("user")
def revoke(user: str) -> None:
    """Undo a pairing. USER is a LINE id or a digest, whose # may be left out."""
    refuse_employee()
    home = existing_home()
    language, digest = Settings(home).language(), "#" + mask_ids(user.strip()).lower().removeprefix("#")
    with Inbox(home) as inbox, inbox.transaction():
        if digest not in pairings.paired(inbox):
            raise Refused(_UNKNOWN(language), "not_found")
        pairings.revoke(inbox, digest)
    audit.record(home, "pairing_revoked", user=digest)
    click.echo(_REVOKED(language, user=digest))
