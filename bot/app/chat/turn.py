"""One incoming message, and the means to answer it."""

import contextlib
import dataclasses
from typing import Any

from msgspec.structs import replace

from bot.app.access import Asker
from bot.app.chat.port import ChatRefusedError
from bot.app.runtime import Runtime
from bot.app.service import ForbiddenError
from bot.report.blocks import Message
from bot.store import audit, questions
from bot.store.records import Incoming, Thread


class ElsewhereError(Exception):
    """Another replica serves this cluster."""

    def __init__(self, cluster: str) -> None:
        self.cluster = cluster


class NotYetError(Exception):
    """An earlier message, which this one may follow on from, is still being answered."""


class DeclinedError(Exception):
    """The turn ends with this message, which only its user sees."""

    def __init__(self, message: Message) -> None:
        self.message = message


@dataclasses.dataclass
class Turn:
    runtime: Runtime
    incoming: Incoming
    received_at: float
    channel: str
    thread: str
    state: Thread | None = None  # what the thread was about before this turn
    admitted: bool = False

    @property
    def asker(self) -> Asker:
        """Nobody asked for the answer to an alert, so only the channel's rule applies to it."""
        return Asker(self.incoming.channel, None if self.incoming.is_alert else self.incoming.user)

    def part(self, name: object) -> "Turn":
        """For one of several answers to this message."""
        return dataclasses.replace(self, incoming=replace(self.incoming, id=f"{self.incoming.id}#{name}"))

    async def send(self, message: Message, part: str = "answer") -> str:
        """Each `part` is sent once, however often the turn is run."""
        return await self.runtime.outbox.post(f"{self.incoming.id}:{part}", self.channel, self.thread, message)

    async def say(self, name: str, /, **values: Any) -> str:
        return await self.send(self.runtime.blocks.say(name, **values))

    async def say_quietly(self, name: str, /, **values: Any) -> None:
        """Naming people must not notify them, so the mentions are added by an edit."""
        plain, linked = (self.runtime.blocks.say(name, as_mentions=flag, **values) for flag in (False, True))
        ts = await self.send(plain)
        if linked != plain:
            await self.runtime.outbox.update(self.channel, ts, linked)

    async def attach(self, filename: str, content: str) -> bool:
        return await self.runtime.outbox.upload(
            f"{self.incoming.id}:file", self.channel, self.thread, filename, content
        )

    async def whisper(self, message: Message) -> None:
        """Shown to this user only: in place, or else as a direct message."""
        incoming, chat = self.incoming, self.runtime.chat
        if incoming.app or self.channel.startswith("D"):
            await self.send(message)
            return
        # Slack does not show such a message in a thread that has no replies yet.
        with contextlib.suppress(ChatRefusedError):
            await chat.whisper(self.channel, self.thread if incoming.in_thread else None, incoming.user, message)
            return
        channel = await chat.direct_channel(incoming.user) or incoming.user
        await self.runtime.outbox.post(f"{incoming.id}:private", channel, None, message)

    async def confide(self, name: str, /, **values: Any) -> None:
        await self.whisper(self.runtime.blocks.say(name, **values))

    async def wait_for_earlier(self, thread: str | None) -> None:
        if await questions.has_earlier(self.runtime.database, self.channel, thread, self.received_at):
            raise NotYetError

    async def refuse(self, error: ForbiddenError) -> None:
        """The reply repeats a cluster's name only as this user typed it."""
        await self.audit("denied", error.cluster)
        typed = error.name if error.name and error.name.lower() in self.incoming.text.lower() else None
        if error.name and not typed:
            await self.confide("forbidden_unnamed")
        else:
            await self.confide("forbidden", cluster=typed)

    async def begin(self, cluster: str | None) -> None:
        """The checks before any work on a cluster: access, the right replica, the rate limit."""
        await self.runtime.service.require(self.asker, cluster)
        if cluster and not self.runtime.serves(cluster):
            raise ElsewhereError(cluster)
        if self.admitted:
            return
        incoming, limit = self.incoming, self.runtime.config.slack.questions_per_minute
        entry = audit.Entry(
            incoming.id, self.received_at, incoming.user, incoming.channel, "question", cluster, self._said()
        )
        self.admitted = await audit.admit(self.runtime.database, entry, limit)
        self.runtime.note(entry if self.admitted else replace(entry, action="rate_limited"))
        if not self.admitted:
            raise DeclinedError(self.runtime.blocks.say("rate_limited", limit=limit))

    async def audit(self, action: str, cluster: str | None, detail: str | None = None) -> None:
        incoming = self.incoming
        await self.runtime.audit(incoming.id, incoming.user, incoming.channel, action, cluster, detail or self._said())

    def _said(self) -> str:
        return (self.incoming.text or f"{self.incoming.action or self.incoming.kind} {self.incoming.value}".strip())[
            :1000
        ]
