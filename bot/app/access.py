"""Who may ask about which cluster, and where. Both the channel's rule and the user's must allow it."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from msgspec import Struct

from bot.config.chat import ChannelConfig, SlackConfig, UserConfig


class Asker(Struct, frozen=True):
    """Whoever will read the answer. An unknown user is held to the channel's rule alone."""

    channel: str
    user: str | None
    owns: str | None = None  # a cluster that they were paged for, and may see whatever the rules say


def channel_settings(config: SlackConfig, channel: str) -> ChannelConfig:
    return config.channels.get(channel) or config.channels.get("*") or ChannelConfig()


def allows(config: SlackConfig, asker: Asker, cluster: str) -> bool:
    if cluster == asker.owns:
        return True
    return all(any(fnmatchcase(cluster, glob) for glob in globs) for globs in _rules(config, asker))


def is_limited(config: SlackConfig, asker: Asker) -> bool:
    return any("*" not in globs for globs in _rules(config, asker))


def _rules(config: SlackConfig, asker: Asker) -> list[tuple[str, ...]]:
    rules = [_globs(config.channels, asker.channel)]
    return [*rules, _globs(config.users, asker.user)] if asker.user else rules


def _globs(rules: Mapping[str, ChannelConfig | UserConfig], id: str) -> tuple[str, ...]:
    for key in (id, "*"):
        if key in rules and (globs := rules[key].clusters) is not None:
            return globs
    return ("*",)
