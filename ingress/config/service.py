"""The keys of config.toml."""

from typing import Literal
from zoneinfo import ZoneInfo

from attrs import field, frozen
from attrs.validators import optional

from ingress.config.copies import Receiver, unique_names
from ingress.config.schema import between, http_url
from ingress.platform.translations import ChatLanguage, OptionalChatLanguage

MAX_WORKERS = 64


def _known_zone(_: object, __: object, name: str) -> None:
    try:
        if name:
            ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError('timezone must be a name from the tz database, such as "Asia/Taipei"') from None


def local_url(host: str, port: int) -> str:
    """How this machine reaches one of its own listeners."""
    if host in ("0.0.0.0", "::"):
        host = "127.0.0.1"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@frozen
class General:
    default_agent: str = ""
    default_language: ChatLanguage = "zh-TW"
    timezone: str = field(default="", validator=_known_zone)

    @property
    def zone(self) -> ZoneInfo | None:
        """None means the host's time zone."""
        return ZoneInfo(self.timezone) if self.timezone else None


@frozen
class Gateway:
    bind: str = "127.0.0.1"
    port: int = field(default=18789, validator=between(0, 65535))
    admin_bind: str = "127.0.0.1"
    admin_port: int = field(default=18790, validator=between(0, 65535))
    dashboard_url: str = field(default="", validator=http_url)
    proxy_bind: str = ""
    proxy_port: int | None = field(default=None, validator=optional(between(0, 65535)))

    @property
    def dashboard_address(self) -> str:
        """What a link in an alert begins with."""
        return self.dashboard_url.rstrip("/") or local_url(self.admin_bind, self.admin_port)

    @property
    def proxy_address(self) -> tuple[str, int] | None:
        """Either key turns the third listener on."""
        if not self.proxy_bind and self.proxy_port is None:
            return None
        return self.proxy_bind or "127.0.0.1", 18791 if self.proxy_port is None else self.proxy_port


@frozen
class AccountEntry:
    name: str = ""
    channel_token: str = field(default="", repr=False)
    channel_id: str = ""
    channel_secret: str = field(default="", repr=False)
    agent_id: str = ""
    language: OptionalChatLanguage = ""


@frozen
class LineAccounts:
    accounts: tuple[AccountEntry, ...] = ()
    copies: tuple[Receiver, ...] = field(default=(), validator=unique_names)


@frozen
class Channels:
    line_channel_token: str = field(default="", repr=False)
    line_channel_id: str = ""
    line_channel_secret: str = field(default="", repr=False)
    line_language: OptionalChatLanguage = ""
    line_api_url: str = field(default="https://api.line.me", validator=http_url)
    line_data_url: str = field(default="https://api-data.line.me", validator=http_url)
    line: LineAccounts = LineAccounts()


@frozen
class ChannelIngress:
    line_enabled: bool = True
    line_late_reply: Literal["push", "fail", "button"] = "push"
    line_workers: int = field(default=8, validator=between(1, MAX_WORKERS))
    retention_days: int = field(default=90, validator=between(1, 36500))
    keep_payload_days: int = field(default=0, validator=between(0, 36500))
    stuck_alert_minutes: int = field(default=15, validator=between(0, 10**6))
    capacity_alert_mb: int = field(default=512, validator=between(0, 10**9))
    line_paused: bool = False
    line_worker_slots: int = field(default=1, validator=between(1, 256))
    drain_seconds: int = field(default=60, validator=between(0, 86400))
    sender_turns_per_hour: int = field(default=120, validator=between(0, 10**6))
    unblock_after_seconds: int = field(default=0, validator=between(0, 10**8))
    auto_retry: bool = False


@frozen
class Transcripts:
    enabled: bool = False


@frozen
class Relay:
    enabled: bool = False
    url: str = ""
    device_name: str = ""


@frozen
class Edge:
    database: str = field(default="", repr=False)


@frozen
class Backup:
    schedule_enabled: bool = False
    interval_hours: int = field(default=24, validator=between(1, 8760))
    retention_count: int = field(default=7, validator=between(1, 1000))


@frozen
class Config:
    general: General = General()
    gateway: Gateway = Gateway()
    channels: Channels = Channels()
    channel_ingress: ChannelIngress = ChannelIngress()
    transcripts: Transcripts = Transcripts()
    relay: Relay = Relay()
    edge: Edge = Edge()
    backup: Backup = Backup()
