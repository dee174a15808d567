"""The keys under `slack` and `escalation`."""

from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

from bot.config.section import ChannelId, Count, Owner, Seconds, Section, Url, UserId


class EscalationConfig(Section, frozen=True):
    wait_seconds: Seconds = 600
    recovery_seconds: Seconds | None = None  # default: 60, or six watch intervals if that is less
    codeowners: dict[str, Owner] = {}  # a CODEOWNERS handle to its Slack ID
    fallback: tuple[Owner, ...] = ()
    pagerduty_url: Url = "https://events.pagerduty.com/v2/enqueue"


class ChannelConfig(Section, frozen=True):
    listen: bool = False  # answer questions that do not mention the bot
    alerts: bool = False  # answer under other apps' alerts about scheduling
    default_cluster: str | None = None
    clusters: tuple[str, ...] | None = None  # globs; default: those of "*", else all


class UserConfig(Section, frozen=True):
    clusters: tuple[str, ...] | None = None


class SlackConfig(Section, frozen=True):
    channels: dict[ChannelId, ChannelConfig] = {}
    users: dict[UserId, UserConfig] = {}
    allow_external: bool = False
    questions_per_minute: Count = 60  # for each user
    watch_interval_seconds: Seconds = 10
    watch_expiry_seconds: Seconds = 4 * 3600
    retention_days: Count = 90
    timezone: str = "UTC"  # in which "snooze until 9" is read

    def __post_init__(self) -> None:
        try:
            self.zone()
        except (KeyError, ValueError, OSError):
            raise ValueError("timezone must be an IANA name, such as Europe/Berlin") from None

    def zone(self) -> tzinfo:
        return UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)
