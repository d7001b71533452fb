"""The main employee gets the alerts, so its role must be recognised however it was typed."""

import pytest

from ingress.config import schema
from ingress.config.employee import AgentFile, Employee


@pytest.mark.parametrize(
    ("role", "is_main"),
    [("Main", True), ("main.", True), ("\uff4d\uff41\uff49\uff4e", True), ("maintenance", False)],
)
def test_the_role_is_read_as_it_was_meant(tmp_path, role, is_main):
    settings = schema.structure("agent.toml", {"agent": {"role": role}}, AgentFile)
    assert Employee("assistant", tmp_path, settings).is_main is is_main
