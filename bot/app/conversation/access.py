"""Who may ask about which cluster, and where. Both the channel's rule and the user's must allow it."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from bot.config.chat import ChannelConfig, SlackConfig, UserConfig


def channel_settings(config: SlackConfig, channel: str) -> ChannelConfig:
    return config.channels.get(channel) or config.channels.get("*") or ChannelConfig()


def allows(config: SlackConfig, channel: str, user: str, cluster: str) -> bool:
    return _permits(config.channels, channel, cluster) and _permits(config.users, user, cluster)


def _permits(rules: Mapping[str, ChannelConfig | UserConfig], id: str, cluster: str) -> bool:
    for key in (id, "*"):
        if key in rules and (patterns := rules[key].clusters) is not None:
            return any(fnmatchcase(cluster, pattern) for pattern in patterns)
    return True
