"""A time as people read it in Slack."""

from datetime import datetime

from bot.config.schema import Config


def shown(config: Config, at: float) -> str:
    return f"{datetime.fromtimestamp(at, config.slack.zone()):%Y-%m-%d %H:%M:%S %Z}"
