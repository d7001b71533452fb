"""Draws the lifecycle's transitions into docs/design.md. `make diagram` runs it."""

import re

from ingress.inbox.lifecycle import TRANSITIONS
from tests.service import ROOT

PAGE = ROOT / "docs/design.md"


def with_current_diagram(page):
    moves = [
        f"    {old} --> {new}: {when}\n"
        for old, targets in TRANSITIONS.items()
        for new, when in targets.items()
        if new is not old
    ]
    diagram = "```mermaid\nstateDiagram-v2\n    [*] --> ready\n" + "".join(moves) + "```"
    return re.sub(r"```mermaid.*?```", diagram, page, count=1, flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(with_current_diagram(PAGE.read_text()))
