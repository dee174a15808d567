"""Commits what Slack delivers, so that it can be acknowledged. Chatter in other threads is never stored."""

import asyncio
import time

from bot.app import access
from bot.app.jobs.worker import Worker
from bot.app.runtime import Runtime
from bot.questions import alerts, symptoms
from bot.store import questions
from bot.store.leases import Claim
from bot.store.records import Incoming

MAX_BATCH = 200
HEAD_START_SECONDS = 0.15  # how long diagnoses wait for a burst's acknowledgements, which they would slow


class Intake:
    def __init__(self, runtime: Runtime, worker: Worker) -> None:
        self._runtime, self._worker = runtime, worker
        self._waiting: list[tuple[Incoming, asyncio.Future[None]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def accept(self, incoming: Incoming) -> None:
        """Returns once the row is committed. Raises StoreError when it is not, so that Slack sends it again."""
        with self._runtime.metrics.ack_seconds.time():
            if incoming.addressed or await self._may_concern_us(incoming):
                committed = asyncio.get_running_loop().create_future()
                self._waiting.append((incoming, committed))
                self._writer = self._writer or asyncio.create_task(self._write())
                await asyncio.shield(committed)

    async def _may_concern_us(self, incoming: Incoming) -> bool:
        config = self._runtime.config.slack
        if (incoming.foreign or incoming.shared) and not config.allow_external:
            return False
        settings = access.channel_settings(config, incoming.channel)
        if incoming.app:
            return settings.alerts and not incoming.in_thread and alerts.topic(incoming.attached) != "other"
        if settings.listen and symptoms.may_be_question(incoming.text):
            return True
        return incoming.in_thread and await questions.is_ours(self._runtime.database, incoming.channel, incoming.thread)

    async def _write(self) -> None:
        """Whatever arrives during one commit goes into the next together."""
        held: list[Claim] = []
        since = time.monotonic()
        while self._waiting:
            batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
            rows = [incoming for incoming, _ in batch]
            try:
                held += await questions.add(self._runtime.database, self._runtime.replica, rows, time.time())
            except Exception as error:
                for _, committed in batch:
                    committed.set_exception(error)
            else:
                for _, committed in batch:
                    committed.set_result(None)
            if not self._waiting or time.monotonic() - since > HEAD_START_SECONDS:
                while held:
                    self._worker.start(held.pop(0))
                since = time.monotonic()
        self._writer = None
