"""The RPC methods for backups. An archive stays on the host, in backups/."""

from typing import Any

from gateway.admin.executor import RequestContext
from ingress.operations.backup import archives, swapping
from ingress.platform.errors import Refused


def backup_create(context: RequestContext, _: dict[str, Any]) -> object:
    return archives.create(context.home, context.language, "manual", context.user.email)


def backup_restore(context: RequestContext, params: dict[str, Any]) -> object:
    """Returns when the archive is ready to be restored. The service then restarts with its data."""
    path = archives.find(context.home, context.language, params.get("name") or params.get("path"))
    try:
        file = path.open("rb")
    except OSError as error:
        raise Refused(f"{path.name}: {error.strerror}") from None
    with file:
        swapping.stage(context.home, context.language, file, context.user.email, None)
    return {"name": path.name, "staged": True}
