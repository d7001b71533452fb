import pytest

from ingress.config.settings import Settings
from ingress.inbox.storage.connection import Inbox
from ingress.platform import clock
from tests.operating import Pager


@pytest.fixture
def inbox(service, monkeypatch):
    """The inbox of a service that is not running, on that service's clock."""
    monkeypatch.setattr(clock, "now", service.now)
    with Inbox(service.home) as inbox:
        yield inbox


@pytest.fixture
def settings(service):
    return Settings(service.home)


@pytest.fixture
def pager(service):
    with Pager() as pager:
        service.employee(proactive={"notify_channel": "webhook", "notify_url": pager.url})
        yield pager
