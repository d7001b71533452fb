"""The keys of agent.toml, and the AI employee that they describe."""

import re
import unicodedata
from functools import cached_property
from pathlib import Path
from typing import Literal

from attrs import field, frozen

from ingress.config.messages import Messages
from ingress.config.schema import between, header_names, http_url
from ingress.platform.translations import OptionalChatLanguage

Provider = Literal["echo", "command", "openai_compat", "claude", "webhook"]


@frozen
class Agent:
    name: str = ""
    display_name: str = ""
    role: str = ""
    status: Literal["active", "paused", "inactive", "disabled", "archived", "terminated"] = "active"
    trigger: str = ""
    preset: str = ""
    language: OptionalChatLanguage = ""


@frozen
class ModelServer:
    url: str = field(validator=http_url)
    api_key: str = field(default="", repr=False)
    model: str = ""
    headers: dict[str, str] = field(factory=dict, validator=header_names, repr=False, hash=False)

    def __attrs_post_init__(self) -> None:
        if not self.url:
            raise ValueError("url must not be empty")


@frozen
class Runtime:
    provider: Provider = "echo"
    command: tuple[str, ...] = ()
    url: str = field(default="", validator=http_url)
    api_key: str = field(default="", repr=False)
    headers: dict[str, str] = field(factory=dict, validator=header_names, repr=False, hash=False)
    fallbacks: tuple[ModelServer, ...] = field(default=(), repr=False)
    timeout_seconds: float = field(default=1800, validator=between(0.01, 86400))
    safe_to_repeat: bool = False
    max_concurrent: int = field(default=0, validator=between(0, 10**6))
    gather_seconds: float = field(default=0, validator=between(0, 3600))

    def __attrs_post_init__(self) -> None:
        if self.provider == "command" and not self.command:
            raise ValueError('provider "command" needs command = ["program", ...]')
        if self.provider in ("openai_compat", "webhook") and not self.url:
            raise ValueError(f'provider "{self.provider}" needs url')
        if self.fallbacks and self.provider != "openai_compat":
            raise ValueError('fallbacks are only for provider "openai_compat"')
        if self.headers and self.provider not in ("openai_compat", "webhook"):
            raise ValueError('headers are only for provider "openai_compat" or "webhook"')


def _https_folders(_: object, __: object, prefixes: tuple[str, ...]) -> None:
    if not all(re.fullmatch(r"https://[^\s/@?#*]+(/[^\s*]*)?", prefix) for prefix in prefixes):
        raise ValueError('image_prefixes must be addresses such as "https://shop.example/photos/"')


@frozen
class Model:
    preferred: str = ""
    input_cents_per_million: float = field(default=0, validator=between(0, 10**9))
    output_cents_per_million: float = field(default=0, validator=between(0, 10**9))
    vision: bool = False
    history_turns: int = field(default=20, validator=between(0, 1000))
    speaker_names: bool = False
    image_prefixes: tuple[str, ...] = field(default=(), validator=_https_folders)

    @property
    def has_prices(self) -> bool:
        return bool(self.input_cents_per_million or self.output_cents_per_million)


@frozen
class Transcription:
    url: str = field(default="", validator=http_url)
    api_key: str = field(default="", repr=False)
    model: str = ""

    def __attrs_post_init__(self) -> None:
        if (self.api_key or self.model) and not self.url:
            raise ValueError("needs url")


@frozen
class HandoverSettings:
    keywords: tuple[str, ...] = ()
    minutes: float = field(default=60, validator=between(0.01, 43200))

    def __attrs_post_init__(self) -> None:
        if not all(map(str.strip, self.keywords)):
            raise ValueError("keywords must not be empty")


@frozen
class Permissions:
    allowed_channels: tuple[str, ...] = ("line",)


@frozen
class Capabilities:
    allowed_tools: tuple[str, ...] = ()
    denied_tools: tuple[str, ...] = ()
    approval_required_tools: tuple[str, ...] = ()


@frozen
class Budget:
    """A limit of 0 is no limit."""

    monthly_limit_cents: int = field(default=0, validator=between(0, 10**12))
    daily_cap_cents: int = field(default=0, validator=between(0, 10**12))
    hard_stop: bool = True

    @property
    def is_limited(self) -> bool:
        return bool(self.monthly_limit_cents or self.daily_cap_cents)


@frozen
class Container:
    sandbox_enabled: bool | None = None
    network_access: bool = False


@frozen
class EmployeeChannels:
    public_trigger: bool = False


@frozen
class Proactive:
    notify_channel: Literal["", "line", "webhook"] = ""
    notify_chat_id: str = field(default="", repr=False)
    notify_url: str = field(default="", repr=False)


@frozen
class AgentFile:
    agent: Agent = Agent()
    runtime: Runtime = Runtime()
    model: Model = Model()
    transcription: Transcription = Transcription()
    handover: HandoverSettings | None = None
    permissions: Permissions = Permissions()
    capabilities: Capabilities = Capabilities()
    budget: Budget = Budget()
    container: Container = Container()
    channels: EmployeeChannels = EmployeeChannels()
    proactive: Proactive = Proactive()
    messages: Messages = field(factory=Messages, hash=False)


@frozen(eq=False)
class Employee:
    id: str
    folder: Path
    settings: AgentFile

    @cached_property
    def takes_messages(self) -> bool:
        channels = [name.strip().lower() for name in self.settings.permissions.allowed_channels]
        return self.settings.agent.status == "active" and "line" in channels

    @property
    def is_main(self) -> bool:
        # The role is free text, so a full-width "main" or one with a full stop would silently get no alerts.
        return unicodedata.normalize("NFKC", self.settings.agent.role).lower().rstrip(".。") == "main"

    @cached_property
    def names(self) -> tuple[str, ...]:
        """What may follow the @ of a call."""
        agent = self.settings.agent
        return tuple(filter(None, (self.id, agent.trigger.lstrip("@＠"), agent.display_name)))

    @property
    def is_model(self) -> bool:
        return self.settings.runtime.provider in ("openai_compat", "claude")

    def can_read(self, kind: str) -> bool:
        """Whether its runtime can use an image, a video, an audio message or a file."""
        provider = self.settings.runtime.provider
        if self.is_model and kind == "audio":
            return bool(self.settings.transcription.url)
        if provider == "claude":
            return kind in ("image", "file")
        return provider == "command" or (
            provider == "openai_compat" and kind == "image" and self.settings.model.vision
        )

    @property
    def is_forwarded(self) -> bool:
        """An existing bot, which is handed every event as it came."""
        return self.settings.runtime.provider == "webhook"

    @property
    def has_tools(self) -> bool:
        tools = self.settings.capabilities
        return bool(tools.allowed_tools or tools.approval_required_tools)

    @property
    def only_talks(self) -> bool:
        """A model without tools. Its turn has no side effects, so it may run again without consent."""
        provider = self.settings.runtime.provider
        return provider == "openai_compat" or (provider == "claude" and not self.has_tools)

    @property
    def sandboxed(self) -> bool:
        if (chosen := self.settings.container.sandbox_enabled) is not None:
            return chosen
        # A `command` is the operator's own program, and is sandboxed only on request.
        return self.has_tools and self.settings.runtime.provider != "command"

    @cached_property
    def authority(self) -> dict[str, object]:
        """What the employee may do, by the names of the settings. This is its part of a snapshot."""
        own, tools = self.settings, self.settings.capabilities
        # While LINE is not among the channels, the messages wait. They must still match once it is.
        channels = {name.strip().lower() for name in own.permissions.allowed_channels} | {"line"}
        return {
            "permissions.allowed_channels": sorted(channels),
            "capabilities.allowed_tools": sorted(tools.allowed_tools),
            "capabilities.denied_tools": sorted(tools.denied_tools),
            "capabilities.approval_required_tools": sorted(tools.approval_required_tools),
            "container.sandbox_enabled": self.sandboxed,
            "container.network_access": own.container.network_access,
        }
