"""Reading an employee's SOUL.md."""

import os

from ingress.config.employee import Employee
from workers.runtimes.base import RuntimeUnavailable

MAX_PERSONA_BYTES = 1 << 20


def persona(employee: Employee) -> str:
    """SOUL.md, or nothing. It is read for every turn, so that an edit needs no restart."""
    # A sandboxed employee must never get the service to read a file for it.
    no_link = os.O_NOFOLLOW if employee.sandboxed else 0
    try:
        with os.fdopen(os.open(employee.folder / "SOUL.md", os.O_RDONLY | no_link), "rb") as file:
            data = file.read(MAX_PERSONA_BYTES + 1)
        if len(data) > MAX_PERSONA_BYTES:
            raise RuntimeUnavailable(f"SOUL.md is over {MAX_PERSONA_BYTES} bytes")
        return data.decode("utf-8-sig").replace("\r\n", "\n").strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise RuntimeUnavailable(f"SOUL.md cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise RuntimeUnavailable("SOUL.md is not UTF-8 text; save it again as UTF-8") from None
