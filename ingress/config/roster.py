"""The list of employees. Only a new @ call or the search for the main employee needs the whole list."""

from collections.abc import Callable
from contextlib import suppress

from ingress.config import salvaged_employee
from ingress.config.calls import Names
from ingress.config.employee import Employee
from ingress.config.employee_files import is_folder_name
from ingress.config.schema import Unreadable
from ingress.config.watched import SETTLE_SECONDS
from ingress.platform import clock
from ingress.platform.home import Home


class Roster:
    """Used only to find ids. The employee that is found is read again, so this list may be slightly old."""

    def __init__(
        self, home: Home, read: Callable[[str, bool], Employee | None], earlier: "Roster | None"
    ) -> None:
        self._home = home
        self._stamp = self._look()
        self._expires_at = clock.steady() + SETTLE_SECONDS / 2
        self._versions: dict[str, list[Employee]] = {}
        for employee_id in self._list():
            try:
                if employee := read(employee_id, True):
                    self._versions[employee_id] = [employee]
            except Unreadable:
                # An employee whose file is broken or half-written keeps its earlier names, and any that can
                # be read now.
                versions = earlier._versions.get(employee_id, [])[:1] if earlier else []
                with suppress(Unreadable):
                    versions += filter(None, [read(employee_id, False)])
                if not versions and (salvaged := salvaged_employee.read(home, employee_id)):
                    versions = [salvaged]
                self._versions[employee_id] = versions
        self.ids = list(self._versions)
        self.mains = [one for one in self.ids if any(version.is_main for version in self._versions[one])]
        self.names = Names(
            {
                one: [one, *(name for version in self._versions[one] for name in version.names)]
                for one in self.ids
            }
        )

    def last_known(self, employee_id: str) -> Employee | None:
        """It may be out of date, or salvaged from a broken file, so it gives no authority."""
        if employee_id not in self._versions and is_folder_name(employee_id):
            return salvaged_employee.read(self._home, employee_id)
        return next(iter(self._versions.get(employee_id, ())), None)

    def remember(self, default_agent: str) -> None:
        """The default employee is kept even if it is missing, because the operator has to be told of that."""
        employees = map(self.last_known, dict.fromkeys([*self.ids, default_agent]))
        salvaged_employee.remember(self._home, filter(None, employees))

    @property
    def fresh(self) -> bool:
        return clock.steady() < self._expires_at and self._stamp == self._look()

    def _list(self) -> list[str]:
        try:
            return sorted(path.name for path in self._home.agents.iterdir())
        except FileNotFoundError:
            return []
        except OSError:
            # Reading each employee's file then fails in the same way, which is reported and waited for.
            if earlier := salvaged_employee.remembered(self._home):
                return sorted(earlier)
            raise

    def _look(self) -> int | None:
        try:
            return self._home.agents.stat().st_ctime_ns
        except OSError:
            return None
