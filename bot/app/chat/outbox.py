"""Sends each message once, through crashes and Slack's errors.

Slack has no idempotency key. So an attempt is recorded before it is made, the message carries a marker, and after any
attempt whose outcome is unknown the thread is searched for that marker before another is made.
"""

import asyncio
import contextlib
import hashlib
import random
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import PurePath
from weakref import WeakValueDictionary

from bot.app.chat.port import Chat, ChatLockedError, ChatRefusedError, ChatUnavailableError
from bot.report.blocks import Message
from bot.store import posts
from bot.store.database import Database

SETTLE_SECONDS = 2  # for a request that a dead process had sent to take effect
ATTEMPTS = 8  # then the row goes back to the database, to be tried later
MAX_REFUSALS = 30  # likewise, for rate limits
UPLOAD_ATTEMPTS = 3  # uploads go to another host, which a firewall may never let through


def digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:20]


class Outbox:
    def __init__(self, database: Database, chat: Chat) -> None:
        self._database, self._chat = database, chat
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def post(self, key: str, channel: str, thread: str | None, message: Message) -> str:
        """`key` names the message: a second call with it sends nothing. Returns the ts."""
        marker = digest(key)
        send = partial(self._chat.post, channel, thread, message, marker)
        return await self._once(marker, channel, thread, send, ATTEMPTS)

    async def upload(self, key: str, channel: str, thread: str, filename: str, content: str) -> bool:
        """False when Slack would not take the file."""
        marker, name = digest(key)[:12], PurePath(filename)
        send = partial(self._chat.upload, channel, thread, f"{name.stem}-{marker}{name.suffix}", content)
        try:
            await self._once(marker, channel, thread, send, UPLOAD_ATTEMPTS)
        except (ChatRefusedError, ChatUnavailableError):
            return False
        return True

    async def update(self, channel: str, ts: str, message: Message) -> None:
        """An edit only decorates, so it is given up when Slack will not take it."""
        with contextlib.suppress(ChatRefusedError, ChatUnavailableError):
            await self._chat.update(channel, ts, message)

    async def _once(
        self, marker: str, channel: str, thread: str | None, send: Callable[[], Awaitable[str]], attempts: int
    ) -> str:
        earlier = await posts.begin(self._database, marker, time.time())
        if earlier and earlier.ts:
            return earlier.ts
        if earlier:
            await asyncio.sleep(min(SETTLE_SECONDS, earlier.tried_at + SETTLE_SECONDS - time.time()))
        in_doubt, failures, refusals = earlier is not None, 0, 0
        async with contextlib.AsyncExitStack() as queue:
            while True:
                try:
                    ts = await self._search(channel, thread, marker) if in_doubt else None
                    in_doubt = False
                    ts = ts or await send()
                    break
                except ChatLockedError:
                    raise
                except ChatUnavailableError as error:
                    if error.retry_after is None:
                        in_doubt, failures = True, failures + 1
                    elif (refusals := refusals + 1) == 2:  # a busy channel: wait in line, rather than all keep trying
                        await queue.enter_async_context(self._queues.setdefault(channel, asyncio.Lock()))
                    if failures == attempts or refusals == MAX_REFUSALS:
                        raise
                    await asyncio.sleep(error.retry_after or min(0.25 * 2**failures, 8) * random.uniform(1, 1.3))
        await posts.confirm(self._database, marker, ts)
        return ts

    async def _search(self, channel: str, thread: str | None, marker: str) -> str | None:
        try:
            return await self._chat.find(channel, thread, marker)
        except ChatRefusedError:
            return None  # without the history scopes, an answer twice is better than none
