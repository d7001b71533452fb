"""Which pictures an employee may show, and how a model is told of pictures and choices."""

from collections.abc import Callable

from ingress.config.employee import Employee
from ingress.conversations import picture_addresses
from workers.runtimes.base import RuntimeUnavailable
from workers.runtimes.persona import persona

_GUIDE = (
    "To offer buttons, end your answer with one line such as [[choices: Yes | No]], with at most thirteen "
    "choices of at most twenty characters each. To show a picture, write ![description](address) on a line "
    "of its own. Use only a picture's address that these instructions give, exactly as it is written"
)


def guide(employee: Employee) -> str:
    prefixes = " or ".join(employee.settings.model.image_prefixes)
    return (
        f"{_GUIDE}, or one without a query that you know to exist under {prefixes}"
        if prefixes
        else f"{_GUIDE}."
    )


def judge(employee: Employee) -> Callable[[str], bool]:
    """A test of addresses, for one answer. SOUL.md is read only if the answer has a picture."""
    written: str | None = None

    def may_show(address: str) -> bool:
        nonlocal written
        if written is None:
            try:
                written = persona(employee)
            except RuntimeUnavailable:
                # The turn has run, so its answer must still go out.
                written = ""
        return picture_addresses.is_allowed(address, employee.settings.model.image_prefixes, written)

    return may_show
