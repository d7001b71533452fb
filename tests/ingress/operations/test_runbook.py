"""The runbook's procedures do what it says."""

from ingress.platform.digests import mask


def test_rotating_credentials_strands_nothing_while_the_old_pair_is_kept(service, line, user):
    service.switch(line_paused=True)
    service.start().wait_for_snapshot(waiting := service.say(user, "before"))
    new = line.add_account()
    old = {"name": "old", "channel_token": line.token, "channel_secret": line.secret}
    channels = {
        "line_channel_token": new.token,
        "line_channel_secret": new.secret,
        "line": {"accounts": [old]},
    }
    service.configure(channels=channels, channel_ingress={"line_paused": False})
    service.wait(waiting, "completed")
    service.wait(service.post(line.text(user, "after"), account=new), "completed", account=new)
    assert [(sent.texts, sent.account.token) for sent in line.sent] == [
        (["before"], line.token),
        (["after"], new.token),
    ]


def test_blocking_a_sender_holds_only_their_messages(service, line, user):
    service.switch(line_paused=True)
    service.start()
    theirs, other = service.say(user, "spam"), service.say(line.user(), "hello")
    service.wait_for_snapshot(other)
    service.access({"blocked_users": [mask(user)]})
    service.switch(line_paused=False)
    service.wait(other, "completed")
    service.wait(theirs, "quarantined", "account_route_authorization_changed")
    service.wait(service.say(user, "more spam"), "completed", "access_denied")
