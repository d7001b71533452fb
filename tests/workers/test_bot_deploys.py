"""A real bot behind real nginx, deployed again and again under traffic."""

import threading
import tomllib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from ingress.operations import first_run
from ingress.platform.home import Home
from tests.etc.test_examples import proxy
from tests.programs import need
from tests.service import wait_for
from tests.workers.sdk_bots import SdkBot

DEPLOYS = 20
MESSAGES_A_SECOND = 30


def nginx(folder, port, upstream):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/pid; error_log /dev/null; events {{}}
        http {{
            log_format status $status; access_log {folder}/statuses status; {scratch}
            server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://{upstream}; }} }}
        }}
    """)
    return "http", [need("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]


def runtime_from_init(folder, url):
    files = first_run.draft(Home(folder / "new"), first_run.Choices(provider="webhook", url=url))
    (agent,) = (text for path, text in files.items() if path.name == "agent.toml")
    return tomllib.loads(agent)["runtime"]


def test_twenty_deploys_lose_nothing_and_need_no_operator(service, line, tmp_path):
    bot, users = SdkBot(service, "node"), [line.user() for _ in range(8)]
    expected, done = defaultdict(list), threading.Event()

    def traffic():
        number = 0
        while not done.wait(1 / MESSAGES_A_SECOND):
            user = users[(number := number + 1) % len(users)]
            service.say(user, str(number))
            expected[user].append(f"bot: {number}")

    def wait_for_another(status):
        statuses = tmp_path / "statuses"
        before = statuses.read_text().count(status)
        wait_for(lambda: statuses.read_text().count(status) > before)

    def wait_for_answers():
        wanted = len(line.sent) + len(users)
        # A bot that keeps going down is probed again after a pause, of which these steps skip five seconds.
        steps = iter([0.1] * 50)
        wait_for(lambda: service.skip_steady(next(steps, 0)) or len(line.sent) > wanted)

    with proxy(nginx, tmp_path, f"127.0.0.1:{bot.port}") as url, ThreadPoolExecutor() as pool:
        service.employee(runtime=runtime_from_init(tmp_path, url))
        service.switch(line_worker_slots=8)
        service.start()
        sending = pool.submit(traffic)
        try:
            for _ in range(DEPLOYS):
                bot.start(service.admin_url)
                wait_for_answers()
                # No grace at all: the bot dies with events in hand.
                bot.kill()
                wait_for_another("502")
            bot.start(service.admin_url)
            done.set()
            sending.result()
            wait_for(
                lambda: (
                    not service.sql("SELECT seq FROM ingress_events WHERE status IN ('ready', 'dispatching')")
                )
            )
        finally:
            done.set()
            bot.stop()
    assert service.sql("SELECT DISTINCT status, reason FROM ingress_events") == [
        {"status": "completed", "reason": None}
    ]
    assert {user: line.texts(user) for user in users} == expected
