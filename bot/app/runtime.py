"""The parts that every handler uses."""

import logging
import time
from asyncio import Event
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from bot.app.access import Asker
from bot.app.chat.outbox import Outbox
from bot.app.chat.port import Chat
from bot.app.engine import Engine
from bot.app.metrics import Metrics
from bot.app.service import Service
from bot.config.schema import Config
from bot.escalation.pagerduty import PagerDuty
from bot.model.question import Question
from bot.report.blocks import Blocks
from bot.store import moments
from bot.store.audit import Entry, record
from bot.store.database import Database
from bot.store.records import Moment

log = logging.getLogger("bot.audit")


@dataclass(frozen=True)
class Runtime:
    config: Config
    engine: Engine  # for what no person reads; all else goes through `service`
    service: Service
    database: Database
    chat: Chat
    outbox: Outbox
    blocks: Blocks
    metrics: Metrics
    replica: str
    clusters: Collection[str] | None = None  # those that this replica serves; None for all
    pagerduty: PagerDuty | None = None
    wake: Event = field(default_factory=Event)  # set it after making a row due

    def serves(self, cluster: str | None) -> bool:
        return cluster is None or self.clusters is None or cluster in self.clusters

    async def may_tell(self, asker: Asker, cluster: str | None) -> bool:
        """Whether a thread that asked earlier may hear of the cluster now. Raises ChatUnavailableError."""
        if not self.service.allows(asker, cluster or ""):
            return False
        is_private = asker.channel.startswith("D")
        return is_private or self.config.slack.allow_external or not await self.chat.is_shared(asker.channel)

    async def audit(
        self, id: str, actor: str, channel: str, action: str, cluster: str | None, detail: str = ""
    ) -> None:
        entry = Entry(f"{id}:{action}", time.time(), actor, channel, action, cluster, detail)
        if await record(self.database, entry):
            self.note(entry)

    async def mark(self, id: str, channel: str, thread: str, kind: str, about: Question, **more: Any) -> None:
        """Adds a line to the thread's timeline."""
        moment = Moment(time.time(), channel, thread, kind, about.cluster, about.release or about.typed_release)
        await moments.add(self.database, id, replace(moment, **more))

    def note(self, entry: Entry) -> None:
        self.metrics.actions.labels(entry.action).inc()
        fields = {"actor": entry.actor, "channel": entry.channel, "cluster": entry.cluster, "detail": entry.detail}
        log.info(entry.action, extra={"fields": fields})
