import shutil

import pytest
from click.testing import CliRunner

from cli import init_questions


def test_a_home_with_a_channel_id_and_no_token_answers(service, line, user):
    shutil.rmtree(service.home.root)
    flags = (
        "--channel-secret",
        line.secret,
        "--channel-id",
        line.account.channel_id,
        "--port",
        0,
        "--admin-port",
        0,
    )
    done = service.cli("init", *flags)
    assert done.returncode == 0 and "line_channel_token" not in done.stdout, done.stderr
    service.configure(channels={"line_api_url": line.url}, channel_ingress={"line_workers": 1})
    assert service.start().ask(user, "hi").endswith("hi")


@pytest.mark.parametrize("flags", [("--channel-id", "@shop"), ("--channel-id", "1", "--channel-token", "t")])
def test_a_wrong_channel_id_is_refused(service, flags):
    shutil.rmtree(service.home.root)
    done = service.cli("init", *flags)
    assert done.returncode == 2 and "--channel-id" in done.stderr and not service.home.config.exists()


def test_a_number_typed_for_the_token_is_the_channel_id():
    given = {"channel_secret": "s"}
    with CliRunner().isolation(input="1234567890\n"):
        init_questions.ask_channel(given)
    assert given == {"channel_secret": "s", "channel_id": "1234567890"}
