"""The settings of a chaos run, and the ways in which they are rewritten under it."""

import time

import tomlkit

from tests.chaos.checker import BOT, REPEATER
from tests.chaos.ledger import Authority, now
from tests.chaos.runtime import CLERK, CLERK_SCRIPT

MODELS = ("ann", "bob")
EMPLOYEES = (*MODELS, REPEATER, BOT, CLERK)
# The service believes a file that has stood for a second.
_BELIEVED_AFTER = 0.9


class Settings:
    def __init__(self, stage):
        self._stage = stage
        self.late_reply = "push"
        self.blocked = set()
        self.bindings = {chat.user: EMPLOYEES[n % len(EMPLOYEES)] for n, chat in enumerate(stage.chats)}
        # Each employee denies one made-up tool, which is part of its authority.
        self.versions = dict.fromkeys(EMPLOYEES, 0)
        self.names = ["config.toml", "access.toml", *(f"agents/{one}/agent.toml" for one in EMPLOYEES)]
        for name in self.names:
            self.save(name, settled=True)

    def save(self, name, *, settled, remark=""):
        """Write the file as this object now has it, and note what that means for each chat."""
        began = now()
        self._stage.write(name, self._text(name) + remark, settled=settled)
        for chat in self._stage.chats:
            bound, history = self.bindings[chat.user], self._stage.ledger.authorities[chat.id]
            standing = (None if chat.user in self.blocked else bound, self.versions[bound])
            if not history or (history[-1].employee, history[-1].version) != standing:
                if history:
                    history[-1].until = now()
                history.append(Authority(*standing, began))

    def save_slowly(self, name, share, seconds):
        """In place, as an editor does, stopping part of the way."""
        text, began = self._text(name), now()
        # Never before LINE's addresses, whose defaults lead off this machine.
        earliest = text.find("line_channel_token") if name == "config.toml" else 0
        cut = text.index("\n", earliest + int(share * (len(text) - earliest - 1))) + 1
        with (self._stage.home.root / name).open("w") as file:
            file.write(text[:cut])
            file.flush()
            time.sleep(seconds)
            file.write(text[cut:])
        if now() - began > _BELIEVED_AFTER:
            self._stage.ledger.anything_goes.append((began, now()))

    def _text(self, name):
        tables = {"config.toml": self._config, "access.toml": self._access}.get(name)
        return tomlkit.dumps(tables() if tables else self._employee(name.split("/")[1]))

    def _config(self):
        line, (port, admin_port) = self._stage.line, self._stage.ports
        return {
            "general": {"default_agent": MODELS[0], "default_language": "en"},
            "gateway": {"port": port, "admin_port": admin_port},
            "channels": {
                "line_api_url": line.url,
                "line_data_url": line.url,
                "line_channel_token": line.token,
                "line_channel_secret": line.secret,
            },
            "channel_ingress": {
                "line_late_reply": self.late_reply,
                "line_workers": 3,
                "line_worker_slots": 8,
                "drain_seconds": 1,
                "sender_turns_per_hour": 0,
            },
        }

    def _access(self):
        return {"global": {"blocked_users": sorted(self.blocked)}, "bindings": self.bindings}

    def _employee(self, name):
        port = self._stage.runtime.port
        runtime = {
            "url": f"http://127.0.0.1:{port}/{name}",
            "provider": "webhook" if name == BOT else "openai_compat",
            "safe_to_repeat": name == REPEATER,
        }
        if name == CLERK:
            runtime = {"command": ["bash", "-c", CLERK_SCRIPT, str(port)], "provider": "command"}
        return {
            "agent": {"name": name},
            "runtime": runtime,
            "model": {"history_turns": 2 if name == MODELS[0] else 0},
            "capabilities": {"denied_tools": [f"Tool{self.versions[name]}"]},
        }
