import shutil

import pytest

from ingress.config.settings import Settings


@pytest.mark.parametrize(
    ("flags", "timezone", "gather_seconds", "mention_only"),
    [
        (("--provider", "claude"), "Asia/Taipei", 2, True),
        (("--command", "cat", "--language", "ja"), "Asia/Tokyo", 0, False),
        (("--language", "en"), "", 0, False),
        (("--timezone", "Europe/Paris"), "Europe/Paris", 0, False),
    ],
)
def test_init_writes_what_a_conversation_needs(service, user, flags, timezone, gather_seconds, mention_only):
    shutil.rmtree(service.home.root)
    assert service.cli("init", *flags).returncode == 0
    view = Settings(service.home).latest()
    assert view.config.general.timezone == timezone
    assert view.employee("assistant").settings.runtime.gather_seconds == gather_seconds
    assert view.access.decide(user, "C" + "0" * 32).mention_only == mention_only


@pytest.mark.parametrize("name", ["Taipei", "Asia", "../zone"])
def test_an_unknown_timezone_is_refused(service, name):
    shutil.rmtree(service.home.root)
    done = service.cli("init", "--timezone", name)
    assert done.returncode and "Asia/Taipei" in done.stderr and not service.home.config.exists()
