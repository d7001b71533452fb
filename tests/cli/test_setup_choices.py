"""What `init`, `account add` and `simulate` make of less common choices."""

import shutil

from click.testing import CliRunner

from cli import init_questions
from ingress.config.settings import Settings
from simulator.line.records import answer
from simulator.line.server import Server


def test_the_question_about_alerts_takes_any_address_that_the_flag_takes(service):
    shutil.rmtree(service.home.agents)
    given = {"language": "en", "provider": "echo"}
    with CliRunner().isolation(input="webhook\nnot an address\ntgram://123:abc/456\n"):
        init_questions.ask_settings(service.home, given)
    assert given["notify_url"] == "tgram://123:abc/456"


def test_an_employee_made_for_an_existing_home_gets_the_keyword_of_its_language(service):
    shutil.rmtree(service.home.agents)
    service.configure(general={"default_language": "ja"})
    assert service.cli("init", "--provider", "claude").returncode == 0
    handover = Settings(service.home).latest().employee("assistant").settings.handover
    assert handover.keywords == ("オペレーター",)


def test_a_further_account_for_a_bot_is_told_of_repeats_and_late_replies(service, line):
    shop = line.add_account()
    channel = ("--channel-secret", shop.secret, f"--channel-token={shop.token}")
    said = service.cli("account", "add", "shop", *channel, "--forward-to", line.url).stdout
    assert "safe_to_repeat = true" in said and "apiBaseURL" in said


def test_simulate_reads_the_secret_files_of_headers_and_fallbacks_from_the_real_home(service):
    heard = []

    def respond(_method, path, headers, _body):
        heard.append((headers.get("Authorization"), headers.get("X-Team")))
        answered = {"choices": [{"message": {"content": "from the fallback"}}]}
        return answer(200, answered) if path.startswith("/second") else answer(401, {})

    server = Server(respond)
    url = f"http://127.0.0.1:{server.server_address[1]}"
    service.write("key", "sesame")
    secrets = {"api_key": "secret://file/key", "headers": {"X-Team": "secret://file/key"}}
    fallback = {"url": f"{url}/second", **secrets}
    service.employee(runtime={"provider": "openai_compat", "url": url, **secrets, "fallbacks": [fallback]})
    done = service.cli("simulate", input="hello\n")
    server.stop()
    assert done.stdout == "from the fallback\n", done.stderr
    assert set(heard) == {("Bearer sesame", "sesame")}
