"""What a conversation needs of Slack. bot.slack.client provides it."""

from typing import Protocol

from bot.report.blocks import Message


class ChatRefusedError(Exception):
    """Slack will not do it, and asking again would not help. The message is Slack's error code."""


class ChatUnavailableError(Exception):
    """Slack may do it later. Unless `retry_after` is set, it may also have done it already."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class ChatLockedError(ChatUnavailableError):
    """The token is revoked, or may not post. The work waits until an operator has mended that."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, retry_after=5)


class Chat(Protocol):
    """All may raise ChatUnavailableError. The first six raise ChatRefusedError; the rest say None when refused."""

    async def post(self, channel: str, thread: str | None, message: Message, marker: str) -> str:
        """One attempt. Returns the message's ts."""

    async def whisper(self, channel: str, thread: str | None, user: str, message: Message) -> None:
        """One attempt at a message that only this user sees."""

    async def publish_home(self, user: str, message: Message) -> None: ...

    async def upload(self, channel: str, thread: str, filename: str, content: str) -> str:
        """One attempt."""

    async def find(self, channel: str, thread: str | None, marker: str) -> str | None:
        """The ts of our message with this marker, or of our file whose name holds it."""

    async def update(self, channel: str, ts: str, message: Message) -> None: ...

    async def root_text(self, channel: str, thread: str) -> str | None: ...

    async def permalink(self, channel: str, ts: str) -> str | None: ...

    async def direct_channel(self, user: str) -> str | None: ...

    async def channel_members(self, channel: str) -> frozenset[str] | None: ...

    async def group_members(self, group: str) -> tuple[str, ...] | None: ...

    async def is_shared(self, channel: str) -> bool | None: ...
