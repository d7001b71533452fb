"""Signing in to a running service's private listener."""

import re

import requests

from ingress.operations.users import Users
from tests import operating

EMAIL, PASSWORD = "admin@example.com", "correct horse battery"


def add_user(service, email=EMAIL, role="admin"):
    with Users(service.home) as users:
        if not users.get(email):
            users.add(email, PASSWORD, role)


def login(service, email=EMAIL, password=PASSWORD):
    return service.http.post(f"{service.admin_url}/api/login", json={"email": email, "password": password})


class Operator:
    """A signed-in user of the RPC. The token outlives a restart of the service."""

    def __init__(self, service, email):
        self.service, self.email = service, email
        self.token = login(service, email).json()["access_token"]

    def post(self, method, **params):
        return self.service.http.post(
            f"{self.service.admin_url}/api/rpc",
            json={"method": method, "params": params},
            headers={"Authorization": f"Bearer {self.token}"},
        )

    def rpc(self, method, **params):
        """The payload of a call that must succeed."""
        answer = self.post(method, **params).json()
        assert answer["ok"], answer
        return answer["payload"]

    def refused(self, method, **params):
        """The error of a call that must fail."""
        answer = self.post(method, **params).json()
        assert not answer["ok"], answer
        return answer["error"]

    def approve(self, approval_id, approve=True):
        return self.rpc("approvals.decide", id=approval_id, approve=approve)


def admin(service):
    add_user(service)
    return Operator(service, EMAIL)


def colleague(service, role, email=None):
    add_user(service)
    add_user(service, email := email or f"other-{role}@example.com", role)
    return Operator(service, email)


def audited(service, event_type):
    return [entry["details"] for entry in operating.audited(service, event_type)]


class Visitor:
    """A signed-in user of the pages, without a browser."""

    def __init__(self, service, role="admin"):
        self.url, self.http = service.admin_url, requests.Session()
        self.http.trust_env = False
        self.http.headers["Connection"] = "close"
        self.email = EMAIL if role == "admin" else f"{role}@example.com"
        add_user(service)
        add_user(service, self.email, role)
        self.signed_in = self.http.post(f"{self.url}/login", {"email": self.email, "password": PASSWORD})
        self.csrf = re.search(r'name="csrf" value="(\w+)"', self.signed_in.text)[1]

    def get(self, path, **options):
        return self.http.get(self.url + path, **options)

    def post(self, path, headers=None, **fields):
        return self.http.post(self.url + path, {"csrf": self.csrf, **fields}, headers=headers)
