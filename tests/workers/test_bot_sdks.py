"""The line that the manual gives for each SDK."""

import pytest

from tests.service import wait_for
from tests.workers.sdk_bots import SDKS, SdkBot


@pytest.mark.parametrize("sdk", SDKS)
def test_the_line_brings_late_replies_through_the_proxy_listener(service, line, user, sdk):
    service.configure(gateway={"proxy_port": 0})
    bot = SdkBot(service, sdk)
    try:
        bot.start(service.start().logged("proxy_ready")[0].partition("address=")[2])
        service.ask(user, "in time"), service.ask(user, "late", age=70)
        wait_for(lambda: len(line.sent) == 2)
    finally:
        bot.stop()
    assert [(sent.via, sent.texts) for sent in line.sent] == [
        ("reply", ["bot: in time"]),
        ("push", ["bot: late"]),
    ]
