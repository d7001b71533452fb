"""With zh-TW, an operator reads no English except what they must type or look up, also when things fail."""

import html
import re

import pytest

from gateway.admin.dashboard.routes import ROUTES
from ingress.operations import feed
from ingress.platform.translations import cause
from tests.dashboard import Visitor
from tests.operating import OPS, crash

# Commands, flags, paths, addresses, codes, quoted values and the names of LINE's own settings.
_NOT_PROSE = re.compile(
    r"`[^`]*`|\"[^\"]*\"|(sudo |duduclaw |chmod )[ -~]*|[!-~]*[_/.=@#\[\d-][\w/.=@#\]-]+"
    r"|（[a-z]+）|LINE Developers Console|Webhook redelivery|Basic settings|Use webhook|Messaging API"
    r"|(channel|reply) (access )?(token|secret)|\b[A-Z]+\b",
    re.ASCII,
)
_NAMES = {
    *("assistant", "other", "default", "command", "echo", "global", "true", "false", "unsent", "forgotten"),
    *("duduclaw", "ingress", "webhook", "push", "reply", "token", "bot", "english"),
}


def english_in(text):
    return {word.lower() for word in re.findall(r"[A-Za-z]{3,}", _NOT_PROSE.sub(" ", text))} - _NAMES


def visible(page):
    markup = re.sub(r"<(script|style)\b.*?</\1>", "", page.text, flags=re.DOTALL)
    return html.unescape(re.sub(r"<[^>]*>", "\n", markup))


def test_english_is_noticed():
    assert english_in("細節：timed out，請執行 `duduclaw doctor`，角色 admin") == {"timed", "out", "admin"}


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ("cannot connect: Connection refused", "無法連線：連線被拒絕"),
        ("HTTP 500", "HTTP 狀態碼 500"),
        ("a.toml: port: must be a whole number; x: is required", "a.toml：port：必須是整數；x：必須填寫"),
        ("what a program said: {0} {x}", "what a program said: {0} {x}"),
    ],
)
def test_a_cause_is_translated_clause_by_clause(english, chinese):
    assert (cause("zh-TW", english), cause("en", english)) == (chinese, english)


def test_an_alert_has_its_cause_in_chinese():
    facts = {"cause": "inbox.db cannot be copied: No space left on device"}
    assert english_in(feed.summary("zh-TW", "backup_failed", facts)) == set()


def test_a_broken_config_is_explained_in_the_language_that_it_names(service):
    for language, expected in (("en", "not valid TOML"), ("ja", "not valid TOML"), ("zh-TW", "不是有效的")):
        service.write("config.toml", f'[general]\ndefault_language = "{language}"\n[oops')
        assert expected in service.cli("pause").stderr


def test_commands_and_pages_have_no_english(service, line):
    service.configure(general={"default_language": "zh-TW"})
    service.scripted()
    service.start()
    parked = service.id_of(crash(service, line.user()))
    failed = service.wait(service.say(line.user(), "fail"), "undelivered")["id"]
    service.scripted(timeout_seconds=0.1)
    slow = service.wait(service.say(line.user(), "hold:never"), "undelivered")["id"]
    boss, manager, shown = Visitor(service), Visitor(service, "manager"), {}

    def run(*command):
        done = service.cli(*command)
        shown[f"{len(shown)} {command}"] = done.stdout + done.stderr

    for command in (
        ("status",),
        ("user", "list"),
        (*OPS, "list"),
        *((*OPS, "show", one) for one in (parked, failed, slow)),
        (*OPS, "resolve", parked, "--note", "好"),
        (*OPS, "resolve", parked, "--retry", "--note", "好"),
    ):
        run(*command)
    service.write("access.toml", "[global]\nmention_only = 3\nalowed_users = []")
    service.write("agents/other/agent.toml", "[agent\n")
    service.scripted(command=["/no/such/program.sh"])
    run("doctor")
    run("status")
    paths = [route[4:] for route in ROUTES if route.startswith("GET") and "{" not in route]
    for path in (*paths, *(f"/events/{one}" for one in (parked, failed, slow))):
        page = boss.get(path)
        assert page.status_code != 404, path
        if "html" in page.headers["Content-Type"]:
            shown[path] = visible(page)
    shown["forbidden"] = visible(manager.get("/users"))

    assert all(word in "".join(shown.values()) for word in ("逾時", "結束碼 3", "不是有效的 TOML"))
    assert {where: found for where, text in shown.items() if (found := english_in(text))} == {}
