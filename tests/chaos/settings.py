"""The settings of a chaos run, and the ways in which they are rewritten under it."""

import time

import tomlkit

from tests.chaos.checker import BOT, CANNOT_READ, CLERK, REPEATER
from tests.chaos.customer import BUTTON
from tests.chaos.ledger import Authority, now
from tests.chaos.runtime import CLERK_SCRIPT, EMPLOYEES, MODELS, SPARE
from tests.chaos.staff import KEYWORD

# The service believes a file that has stood for a second.
_BELIEVED_AFTER = 0.9


class Settings:
    def __init__(self, stage):
        self._stage = stage
        self.switches = {"line_late_reply": "push", "line_workers": 3}
        # What each employee's [agent] has besides its name. None of it is part of its authority.
        self.profiles = {name: {} for name in EMPLOYEES}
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
        line_url, (port, admin_port, proxy_port) = self._stage.line_listener.url, self._stage.ports
        first, second, third = self._stage.accounts
        accounts = [
            {"name": "second", "channel_token": second.token, "channel_secret": second.secret},
            # For this one the service issues its own tokens, which last 15 minutes.
            {"name": "third", "channel_id": third.channel_id, "channel_secret": third.secret},
        ]
        copies = [{"name": "crm", "url": f"{self._stage.receivers.listener.url}/copies"}]
        return {
            "transcripts": {"enabled": True},
            "general": {"default_agent": MODELS[0], "default_language": "en"},
            "gateway": {"port": port, "admin_port": admin_port, "proxy_port": proxy_port},
            "channels": {
                "line_api_url": line_url,
                "line_data_url": line_url,
                "line_channel_token": first.token,
                "line_channel_secret": first.secret,
                "line": {"accounts": accounts, "copies": copies},
            },
            "channel_ingress": {
                **self.switches,
                "line_worker_slots": 8,
                "drain_seconds": 1,
                "keep_payload_days": 1,
                "sender_turns_per_hour": 0,
            },
        }

    def _access(self):
        return {"global": {"blocked_users": sorted(self.blocked)}, "bindings": self.bindings}

    def _employee(self, name):
        listeners = self._stage.runtime.listeners
        runtime = {
            "url": f"{listeners[name].url}/{name}",
            "provider": "webhook" if name == BOT else "openai_compat",
            "safe_to_repeat": name == REPEATER,
        }
        if name == CLERK:
            runtime = {
                "command": ["bash", "-c", CLERK_SCRIPT, str(listeners[name].port)],
                "provider": "command",
            }
        if name == MODELS[1]:
            runtime |= {"gather_seconds": 0.1, "fallbacks": [{"url": listeners[SPARE].url}]}
        alerts = {"notify_channel": "webhook", "notify_url": f"{self._stage.receivers.listener.url}/alerts"}
        is_main = name == MODELS[0]
        # Only staff end a handover, so that the clock's steps do not.
        handover = {"handover": {"keywords": [KEYWORD], "minutes": 43200}} if name in MODELS else {}
        return handover | {
            "agent": {"name": name, **self.profiles[name], **({"role": "main"} if is_main else {})},
            "proactive": alerts if is_main else {},
            "messages": {"still_working": BUTTON, "attachment_unreadable": CANNOT_READ},
            "runtime": runtime,
            "model": {"history_turns": 2 if is_main else 0, "vision": name == MODELS[1]},
            "capabilities": {"denied_tools": [f"Tool{self.versions[name]}"]},
        }
