"""What the sections of whypending.yaml share."""

from typing import Annotated

from msgspec import Meta, Struct

Seconds = Annotated[float, Meta(gt=0, le=365 * 86400, description="a number of seconds above 0, at most a year")]
Count = Annotated[int, Meta(gt=0, le=100_000, description="a whole number from 1 to 100000")]
Owner = Annotated[str, Meta(pattern=r"^[UWS][A-Z0-9_]+$", description="a Slack user ID (U...) or user group ID (S...)")]
Url = Annotated[str, Meta(pattern=r"^https?://[\w.-]+(:\d{1,5})?(/|$)", description="a URL that begins with https://")]
ChannelId = Annotated[str, Meta(pattern=r"^([CGD][A-Z0-9_]+|\*)$", description='a Slack channel ID (C...) or "*"')]
UserId = Annotated[str, Meta(pattern=r"^([UW][A-Z0-9_]+|\*)$", description='a Slack user ID (U...) or "*"')]


class Section(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass
