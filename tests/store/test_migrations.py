"""A database of each released schema opens whole."""

import contextlib

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from msgspec import json

from bot.model.question import Question
from bot.store import alerts, changes, deliveries, escalations, leases, moments, questions, tables, watches
from bot.store.database import Database
from bot.store.records import Incident, Incoming, Link, Watch
from tests.store.fixtures import BACKENDS, restored

QUESTION = Question("pending", "redis", "supply")


@contextlib.asynccontextmanager
async def opened(dump, backend, folder):
    """The database, and a claim on each row that was in flight."""
    with restored(dump, backend, folder) as url, contextlib.closing(Database(url)) as database:
        assert await database.run(lambda c: compare_metadata(MigrationContext.configure(c), tables.metadata)) == []
        claims, _ = await leases.claim(database, "a", None, 1000, dict.fromkeys(leases.TABLES, 10))
        claims = {claim.queue: claim for claim in claims}
        assert json.decode(claims["questions"].data, type=Incoming).text == "why is redis pending?"
        assert json.decode(claims["watches"].data, type=Watch).question == QUESTION
        assert (await questions.thread(database, "C1", "1.1")).summary.causes == ("taint",)
        yield database, claims


@pytest.mark.parametrize("backend", BACKENDS)
async def test_the_first_schema(backend, tmp_path):
    async with opened("first_schema.sql", backend, tmp_path) as (database, claims):
        incident = Incident(QUESTION, "C1", "1.1", "U1", ("U2",), "pending", "redis is Pending")
        assert (await escalations.get(database, claims["escalations"].id)).incident == incident
        assert await escalations.threads(database, "e") == [Link("C1", "1.1")]


@pytest.mark.parametrize("backend", BACKENDS)
async def test_the_second_schema(backend, tmp_path):
    async with opened("second_schema.sql", backend, tmp_path) as (database, claims):
        incident = (await escalations.get(database, claims["escalations"].id)).incident
        assert (incident.step, incident.severity) == (1, "error")
        assert (await watches.progress(database, claims["recoveries"].id)).troubled == (("cache", "StatefulSet/redis"),)
        history = await changes.load(database, "supply", 3)
        assert (history.since, history.changes[0].what, history.changes[0].node.labels) == (
            1,
            "cordoned",
            {"pool": "web"},
        )
        ping = (await deliveries.waiting(database, claims["deliveries"].id)).delivery
        assert (ping.says, ping.owner, ping.link) == ("ping", "U2", Link("C1", "1.1", "U1"))
        escalation = await escalations.get(database, "e")
        assert (escalation.snoozed_until, escalation.handovers, escalation.handed_to) == (700, 1, ("U3",))
        assert [moment.text for moment in await moments.troubles(database, ["supply"], None, "taint")] == [
            "redis is Pending"
        ]
        assert await alerts.fired(database, "C1", "2.2", "another", "c", 1000) == ("1.1", 2)
