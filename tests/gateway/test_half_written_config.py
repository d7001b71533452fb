"""Webhooks that arrive while an editor is writing config.toml."""

import asyncio

from gateway.public.acceptance import Acceptance
from ingress.config.settings import Settings


def test_they_are_still_copied_and_kept_until_the_shorter_file_has_stood(service, line, user, monkeypatch):
    monkeypatch.setattr("ingress.platform.clock.steady", lambda: steady)
    steady, stored, shorter = 0, [], service.home.config.read_text()
    service.switch(keep_payload_days=1)
    service.configure(channels={"line": {"copies": [{"name": "crm", "url": "http://127.0.0.1:1"}]}})

    async def store(envelope):
        stored.append(([one.receiver for one in envelope.copies], envelope.keep_payloads))
        return 1

    def post():
        body, headers = line.envelope(line.text(user, "hello"))
        asyncio.run(acceptance.accept(body, headers["X-Line-Signature"]))
        return stored.pop()

    acceptance = Acceptance(Settings(service.home), None, store)
    assert post() == (["crm"], True)
    for part in (shorter, shorter + "# and a little more\n"):
        service.write("config.toml", part, settled=False)
        assert post() == (["crm"], True)
    steady += 1.1
    assert post() == ([], False)


def test_a_webhook_that_arrives_after_an_edit_does_not_share_the_earlier_settings(service, line, user):
    async def store(envelope):
        await stored.wait()
        return 1

    def post():
        body, headers = line.envelope(line.text(user, "hello"))
        return asyncio.create_task(acceptance.accept(body, headers["X-Line-Signature"]))

    async def around_an_edit():
        earlier = post()
        await asyncio.sleep(0)
        service.switch(line_enabled=False)
        later = post()
        stored.set()
        return [result.outcome for result in await asyncio.gather(earlier, later)]

    acceptance, stored = Acceptance(Settings(service.home), None, store), asyncio.Event()
    assert asyncio.run(around_an_edit()) == ["accepted", "not_accepted"]
