"""The copies that an upgrade leaves hold message text, so they do not stay for ever."""

import os
import time

import pytest

from tests.service import wait_for

DAY = 86400


@pytest.mark.parametrize(("retention_days", "kept_days"), [(90, 7), (2, 2)])
def test_a_copy_is_removed_after_a_week_or_a_shorter_retention(service, retention_days, kept_days):
    def file(name, days):
        service.write(name, "message text")
        os.utime(path := service.home.root / name, (written := time.time() - days * DAY, written))
        return path

    service.switch(retention_days=retention_days)
    old = [file("sessions.db.schema-1", kept_days + 0.1), file("sessions.db.schema-1-wal", 0)]
    recent = file("channel_ingress.db.schema-1", kept_days - 0.1)
    renamed = file("channel_ingress.db.schema-1.mine", 100)
    service.start()
    wait_for(lambda: service.logged("upgrade_copy_removed"))
    service.stop()
    assert not any(path.exists() for path in old) and recent.exists() and renamed.exists()
