"""The test launcher, with the edge's times from the environment, and with fencing switched off if asked."""

import importlib
import os

from ingress.delivery import edge_fence
from ingress.edge import database, leases
from ingress.inbox import edge_links

if seconds := float(os.environ.get("TEST_LEASE_SECONDS", 0)):
    leases.LEASE_SECONDS, database.TIMEOUT_SECONDS = seconds, seconds / 2
    leases.RENEW_SECONDS = min(seconds / 10, 0.3)

if os.environ.get("TEST_WITHOUT_FENCING"):

    async def always(*_, **__):
        return True

    edge_fence.permits, edge_links.set_aside = always, lambda *_: False

importlib.import_module("tests.launch")
