"""How long an operator waits for the command line, the RPC and the pages, with a full inbox."""

import asyncio
import re
from statistics import median
from time import perf_counter

import orjson
import requests

from tests.bench import Broken, fill

EMAIL, PASSWORD = "admin@example.com", "a benchmark's own long password"
_REPEATS = 5


async def operator(service, plan):
    def prepare():
        fill.busy(service, plan.stored_events)
        service.command("user", "add", EMAIL, "--password-stdin", stdin=PASSWORD)

    async with service.running(prepare=prepare):
        return await asyncio.to_thread(_time_all, service, plan.stored_events)


def _time_all(service, stored):
    def list_command():
        return orjson.loads(service.command("ops", "channel-ingress", "list", "--json"))

    listing = list_command()
    if len(listing["events"]) != 200 or sum(listing["counts"].values()) != stored:
        raise Broken("list does not show the stored events")
    url, newest = f"http://127.0.0.1:{service.admin_port}", listing["events"][0]["id"]
    with requests.Session() as session:
        session.trust_env = False
        times = _time_rpc(session, url, newest, stored) | _time_pages(session, url, newest, stored)
    return {"slowest_request_ms": max(times.values()), "list_command_ms": median_ms(list_command), **times}


def _time_rpc(session, url, ingress_id, stored):
    login = require_ok(session.post(f"{url}/api/login", json={"email": EMAIL, "password": PASSWORD}))
    headers = {"Authorization": f"Bearer {login.json()['access_token']}"}

    def call(method, params):
        response = session.post(f"{url}/api/rpc", json={"method": method, "params": params}, headers=headers)
        if not require_ok(response).json()["ok"]:
            raise Broken(f"{method} failed: {response.text}")

    calls = {
        "rpc list": ("channel_ingress.list", {}),
        "rpc list, far back": ("channel_ingress.list", {"before_seq": stored // 100}),
        "rpc list, rare status": ("channel_ingress.list", {"status": "uncertain"}),
        "rpc list, completed": ("channel_ingress.list", {"status": "completed"}),
        "rpc inspect": ("channel_ingress.inspect", {"ingress_id": ingress_id}),
        "rpc approvals": ("approvals.list", {}),
        "rpc activity": ("activity.list", {}),
    }
    return {name: median_ms(call, *arguments) for name, arguments in calls.items()}


def _time_pages(session, url, ingress_id, stored):
    require_ok(session.post(f"{url}/login", data={"email": EMAIL, "password": PASSWORD}))

    def get(path):
        # A redirect would be to the sign-in page, which is quick.
        return require_ok(session.get(url + path, allow_redirects=False)).text

    def preview(csrf):
        form = {"csrf": csrf, "action": "close", "scope": "all", "status": "uncertain"}
        kept = session.post(f"{url}/inbox/preview", data=form, allow_redirects=False)
        if not (address := kept.headers.get("Location", "")).startswith("/forms/"):
            raise Broken(f"the preview answered {kept.status_code}")
        get(address)

    stuck = get("/inbox?status=uncertain")
    pages = {
        "page overview": "/?range=48h",
        "page inbox": "/inbox",
        "page inbox, far back": f"/inbox?before={stored // 100}",
        "page inbox, completed": "/inbox?status=completed",
        "page inbox, by reason": "/inbox?status=ready&reason=worker_lost",
        "page event, last in line": f"/events/{ingress_id}",
        "page event, blocking": re.search(r"/events/\w+", stuck)[0],
        **{f"page {name}": f"/{name}" for name in ("approvals", "activity", "files", "users")},
        "metrics": "/metrics",
    }
    times = {name: median_ms(get, path) for name, path in pages.items()}
    return times | {"page preview": median_ms(preview, re.search(r'name="csrf" value="(\w+)"', stuck)[1])}


def require_ok(response):
    if response.status_code != 200:
        raise Broken(f"{response.request.path_url} answered {response.status_code}")
    return response


def median_ms(action, *arguments):
    """The median, in milliseconds."""
    times = []
    for _ in range(_REPEATS):
        start = perf_counter()
        action(*arguments)
        times.append((perf_counter() - start) * 1000)
    return median(times)
