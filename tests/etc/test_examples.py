"""Each example is given to the program that it is for."""

import json
import os
import re
import shutil
import socket
import subprocess
import tomllib
from contextlib import contextmanager, suppress

import attrs
import pytest

from ingress.config.service import Config
from ingress.config.settings import Settings
from ingress.inbox import quotas
from ingress.inbox.storage.connection import Inbox
from ingress.routing import validation
from tests.ports import hold_port
from tests.programs import need
from tests.service import ROOT, wait_for

ETC = ROOT / "etc"
FIRING = {
    "DuduclawDown": {'up{job="duduclaw"}': "0x40"},
    "DuduclawUnhealthy": {"duduclaw_healthy": "0x40"},
    "DuduclawRefusingWebhooks": {'duduclaw_webhook_acks_total{outcome="not_accepted"}': "0+1x40"},
    "DuduclawSlowAcknowledgements": {
        f'duduclaw_webhook_ack_seconds_bucket{{le="{bound}"}}': f"0+{rate}x40"
        for bound, rate in (("1.0", 1), ("2.0", 9), ("+Inf", 9))
    },
    "DuduclawChatsBlocked": {"duduclaw_blocked_chats": "1x40"},
    "DuduclawBacklog": {"duduclaw_oldest_wait_seconds": "1000x40", "duduclaw_paused": "0x40"},
    "DuduclawProcessesDying": {'duduclaw_process_restarts_total{process="admin"}': "0+1x40"},
    "DuduclawPushQuotaLow": {"duduclaw_push_quota_remaining": "5x40", "duduclaw_push_quota_limit": "200x40"},
    "DuduclawRelayDisconnected": {"relay_connected": "0x40", 'duduclaw_process_up{process="relay"}': "1x40"},
    "DuduclawRelayLosingEvents": {'relay_frames_total{outcome="not_accepted"}': "0+1x40"},
}


def run(folder, *command):
    done = subprocess.run(command, env={"HOME": str(folder)}, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_settings_load_and_config_shows_every_default(service):
    shutil.copy(ETC / "config.toml", service.home.config)
    assert Settings(service.home).latest().config == Config()
    shown = tomllib.loads(service.home.config.read_text())
    every = {(table, key) for table, keys in attrs.asdict(Config()).items() for key in keys}
    assert every - {(table, key) for table in shown for key in shown[table]} == {
        ("gateway", "proxy_port"),
        ("channels", "line"),
    }

    text = re.sub(r"^# (\[\[|\w+ = )", r"\1", service.home.config.read_text(), flags=re.MULTILINE)
    service.write("config.toml", text)
    for name in ("shop_token", "shop_secret"):
        service.write(f"secrets/{name}", name)
    shutil.copy(ETC / "access.toml", service.home.access)
    shutil.copy(ETC / "agent.toml", service.home.agents / "assistant")
    validation.check(view := Settings(service.home).latest())
    assert view.accounts.usable[0].name == "shop" and view.employee("assistant").is_model


def test_each_alert_rule_fires_and_a_quiet_service_fires_none(service, tmp_path):
    run(tmp_path, promtool := need("promtool"), "check", "config", ETC / "prometheus.yml")
    rules = (ETC / "alerts.yml").read_text()
    assert re.findall(r"alert: (\w+)", rules) == list(FIRING)
    with Inbox(service.home) as inbox, inbox.transaction():
        quotas.store(inbox, "default", 200, 0)
    scraped = service.http.get(f"{service.start().admin_url}/metrics").text
    samples = dict(one.rsplit(" ", 1) for one in scraped.splitlines() if one[0] != "#")
    named = set(re.findall(r"\b(?:duduclaw|relay)_\w+", rules))
    assert named <= {series.partition("{")[0] for series in samples}

    def case(series, *alerts):
        firing = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "interval": "30s",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [{"expr": query, "eval_time": "15m", "exp_samples": firing}],
        }

    cases = [case({name: f"{float(value):f}x40" for name, value in samples.items()})]
    cases += [case(series, name) for name, series in FIRING.items()]
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": [str(ETC / "alerts.yml")], "tests": cases}))
    run(tmp_path, promtool, "test", "rules", "cases.yml")


def caddy(folder, port, upstream):
    """On plain HTTP: with a real name, it would go and ask for a certificate."""
    run(folder, program := need("caddy"), "adapt", "--config", ETC / "Caddyfile")
    text = (ETC / "Caddyfile").read_text().replace("127.0.0.1:18789", upstream)
    text = text.replace("line.example.com {", f"http://127.0.0.1:{port} {{\nbind 127.0.0.1")
    (folder / "Caddyfile").write_text("{\nadmin off\n}\n" + text)
    return "http", [program, "run", "--config", "Caddyfile"]


def nginx(folder, port, upstream):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "privkey.pem")
    names = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    run(folder, need("openssl"), "req", "-x509", *key, *names, "-out", "fullchain.pem")
    text = (ETC / "nginx.conf").read_text().replace("127.0.0.1:18789", upstream)
    text = text.replace("listen 443", f"listen 127.0.0.1:{port}")
    text = text.replace("/etc/letsencrypt/live/line.example.com", str(folder))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    outer = f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {scratch}"
    (folder / "nginx.conf").write_text(f"{outer}\n{text}}}")
    return "https", [need("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]


@contextmanager
def proxy(configure, folder, upstream):
    held = hold_port()
    port = held.getsockname()[1]
    scheme, command = configure(folder, port, upstream)

    def listening():
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return True
        return process.poll() is not None

    environment = {"HOME": str(folder), "PATH": os.defpath}
    with held, subprocess.Popen(command, env=environment, cwd=folder) as process:
        try:
            wait_for(listening)
            yield f"{scheme}://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.parametrize("configure", [caddy, nginx])
def test_a_proxy_passes_a_large_webhook_and_nothing_else(service, line, user, tmp_path, configure):
    service.start()
    service.http.verify = str(tmp_path / "fullchain.pem")
    with proxy(configure, tmp_path, service.url.removeprefix("http://")) as url:
        body, headers = line.envelope(event := line.text(user, "你好") | {"padding": "x" * (3 << 20)})
        assert service.http.post(f"{url}/webhook/line", data=body, headers=headers).status_code == 200
        assert [service.http.get(url + path).status_code for path in ("/healthz", "/metrics")] == [200, 404]
    service.wait(event, "completed")
    assert line.texts(user) == ["你好"]
