"""The RPC's backups. An archive stays on the host, in backups/."""

from typing import Any

from gateway.admin.executor import Call
from ingress.operations.backup import archives, swapping
from ingress.platform.errors import Refused


def backup_create(call: Call, _: dict[str, Any]) -> object:
    return archives.create(call.home, call.language, "manual", call.user.email)


def backup_restore(call: Call, params: dict[str, Any]) -> object:
    """Answers once the archive is staged. The service then restarts into it."""
    path = archives.find(call.home, call.language, params.get("name") or params.get("path"))
    try:
        file = path.open("rb")
    except OSError as error:
        raise Refused(f"{path.name}: {error.strerror}") from None
    with file:
        swapping.stage(call.home, call.language, file, call.user.email, None)
    return {"name": path.name, "staged": True}
