"""Each test runs on SQLite and, in the lab, on a real PostgreSQL."""

import asyncio
import contextlib
import sqlite3

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from msgspec.structs import replace
from sqlalchemy import func, select

from bot.errors import InputError
from bot.model.question import Question
from bot.store import audit, deliveries, escalations, leases, posts, questions, retention, tables
from bot.store.database import Database
from bot.store.leases import LEASE_SECONDS, ORPHAN_SECONDS
from bot.store.records import Delivery, Incident, Incoming, Thread
from tests.serve.postgres import postgres

QUESTION = Question("pending", "redis", "supply")
INCIDENT = Incident(QUESTION, "C1", "1.1", "U1", ("U2",), "pending", "redis is Pending")


@pytest.fixture(scope="module")
def server():
    with postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.lab)])
async def database(request, tmp_path):
    url = f"sqlite:///{tmp_path}/bot.db" if request.param == "sqlite" else request.getfixturevalue("server")
    with contextlib.closing(Database(url)) as opened:
        yield opened
        await opened.run(lambda connection: [connection.execute(t.delete()) for t in tables.metadata.sorted_tables])


def message(id):
    return Incoming(id, "message", "C1", "U1", thread=id, text="why'); --")


async def taken(database, replica, now, clusters=None):
    return [
        claim.id
        for claim in (await leases.claim(database, replica, clusters, now, dict.fromkeys(leases.TABLES, 100)))[0]
    ]


async def test_the_migrations_make_the_schema_that_the_queries_expect(database):
    assert await database.run(lambda c: compare_metadata(MigrationContext.configure(c), tables.metadata)) == []


async def test_a_message_is_stored_once_even_after_it_is_answered(database):
    assert [claim.id for claim in await questions.add(database, "a", [message("1"), message("1")], 0)] == ["1"]
    await questions.finish(database, "1")
    assert [claim.id for claim in await questions.add(database, "b", [message("1"), message("2")], 0)] == ["2"]


async def test_a_lease_holds_while_it_is_renewed(database):
    await questions.add(database, "a", [message("1")], 0)
    await leases.renew(database, "a", [("questions", "1")], 5)
    assert await taken(database, "b", LEASE_SECONDS + 1) == []
    assert await taken(database, "b", LEASE_SECONDS + 6) == ["1"]


async def test_a_replica_cannot_release_a_row_that_another_has_taken_over(database):
    await questions.add(database, "a", [message("1")], 0)
    assert await taken(database, "b", LEASE_SECONDS + 1) == ["1"]
    await leases.release_all(database, "a", 0)
    assert await taken(database, "c", LEASE_SECONDS + 2) == []


async def test_rivals_never_take_the_same_row(database):
    await questions.add(database, "dead", [message(str(n)) for n in range(150)], 0)
    shares = await asyncio.gather(*(taken(database, str(n), 100) for n in range(6)))
    assert sorted(int(id) for share in shares for id in share) == list(range(150))


async def test_a_row_waits_for_its_clusters_replica_but_not_for_ever(database):
    (claim,) = await questions.add(database, "a", [message("1")], 0)
    await leases.release(database, "a", claim, 1, cluster="supply")
    assert await taken(database, "a", 2, ["central"]) == []
    assert await taken(database, "a", 2 + ORPHAN_SECONDS, ["central"]) == ["1"]


async def test_an_incident_has_one_open_escalation(database):
    opened = await asyncio.gather(*(escalations.open_or_join(database, str(n), "key", INCIDENT, 0) for n in range(8)))
    (id,) = {escalation.id for escalation in opened}
    assert await escalations.move(database, id, "resolved", 1)
    assert not await escalations.move(database, id, "acknowledged", 1)
    assert (await escalations.open_or_join(database, "next", "key", INCIDENT, 2)).id == "next"


async def test_an_acknowledgement_during_a_step_is_not_slept_through(database):
    await escalations.open_or_join(database, "e", "key", INCIDENT, 0)
    (claim,), _ = await leases.claim(database, "a", None, 0, {"escalations": 1})
    await escalations.move(database, "e", "acknowledged", 1, actor="U2")
    assert await taken(database, "b", 1) == []
    await leases.release(database, "a", claim, 600)
    assert await taken(database, "b", 2) == ["e"]


def event(action, way="pagerduty"):
    return Delivery(action, "e", "page", way, action)


async def test_a_step_and_its_deliveries_are_committed_only_under_the_lease(database):
    await escalations.open_or_join(database, "e", "key", INCIDENT, 0)
    (lapsed,), _ = await leases.claim(database, "a", None, 0, {"escalations": 1})
    (held,), _ = await leases.claim(database, "b", None, LEASE_SECONDS, {"escalations": 1})
    assert await leases.renew(database, "a", [("escalations", "e")], 11) == []
    await escalations.advance(database, "a", lapsed, replace(INCIDENT, step=7), [event("stale")], 600, 11)
    await escalations.advance(database, "b", held, replace(INCIDENT, step=1), [event("trigger")], 600, 11)
    assert (await escalations.get(database, "e")).incident.step == 1
    assert await taken(database, "c", 12) == ["trigger", "e"]  # the second is its recovery check


async def test_a_route_keeps_its_order_and_holds_up_no_other(database):
    batch = [event("trigger"), event("ping", "direct"), event("resolve")]
    await deliveries.add(database, batch, 0)

    async def ready():
        found = [await deliveries.waiting(database, delivery.id) for delivery in batch]
        return [waiting.delivery.id for waiting in found if waiting and waiting.is_next]

    assert await ready() == ["trigger", "ping"]
    await deliveries.finish(database, batch[0], "sent", [], 1)
    await deliveries.add(database, batch, 2)
    assert await ready() == ["ping", "resolve"]


async def test_a_flood_of_questions_leaves_room_for_an_escalation(database):
    await questions.add(database, "dead", [message("1")], 0)
    await escalations.open_or_join(database, "e", "key", INCIDENT, 50)
    claims, _ = await leases.claim(database, "a", ["another"], 50, {"questions": 0, "escalations": 1})
    assert [claim.id for claim in claims] == ["e"]


async def test_retention_keeps_an_escalation_until_all_is_delivered(database):
    await escalations.open_or_join(database, "e", "key", INCIDENT, 0)
    (claim,), _ = await leases.claim(database, "a", None, 0, {"escalations": 1})
    await escalations.advance(database, "a", claim, INCIDENT, [event("resolve")], None, 0)
    await retention.purge(database, 100)
    assert await escalations.get(database, "e")
    await deliveries.finish(database, event("resolve"), "sent", [], 1)
    await retention.purge(database, 100)
    assert not await escalations.get(database, "e")
    assert await database.run(lambda c: c.scalar(select(func.count()).select_from(tables.deliveries))) == 0


async def test_the_rate_limit_slides_and_a_retry_keeps_its_verdict(database):
    async def admit(id, at):
        return await audit.admit(database, audit.Entry(id, at, "U1", "C1", "question"), 2)

    verdicts = [await admit(id, at) for id, at in [("1", 0), ("2", 1), ("3", 2), ("2", 1), ("3", 2), ("4", 60.5)]]
    assert verdicts == [True, True, False, True, False, True]


async def test_retention_keeps_what_is_recent_or_unfinished(database):
    await questions.add(database, "a", [message("done"), message("due")], 0)
    await questions.finish(database, "done")
    for at in (0, 200):
        await questions.save_thread(database, "C1", str(at), Thread(QUESTION), at)
        await posts.begin(database, str(at), at)
        await audit.record(database, audit.Entry(str(at), at, "U1", "C1", "question"))
    await retention.purge(database, 100)
    for table in (tables.questions, tables.threads, tables.posts, tables.audit):
        assert await database.run(lambda c, table=table: c.scalar(select(func.count()).select_from(table))) == 1
    assert await taken(database, "a", 1000) == ["due"]


def test_only_a_lone_process_may_end_every_lease(tmp_path):
    first, second = Database(f"sqlite:///{tmp_path}/bot.db"), Database(f"sqlite:///{tmp_path}/bot.db")
    assert (first.attend(), second.attend()) == (True, False)
    first.close()
    second.close()


def test_a_file_that_is_no_database_is_refused(tmp_path):
    (tmp_path / "text.db").write_text("not a database, though long enough to be taken for one\n" * 9)
    with pytest.raises(InputError, match="not a database"):
        Database(f"sqlite:///{tmp_path}/text.db")


def test_a_database_of_a_newer_release_is_refused(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "new.db")) as new:
        new.executescript(
            "CREATE TABLE alembic_version (version_num TEXT); INSERT INTO alembic_version VALUES ('9999')"
        )
    with pytest.raises(InputError, match="newer release"):
        Database(f"sqlite:///{tmp_path}/new.db")


def test_another_kind_of_database_is_refused_without_showing_its_password():
    with pytest.raises(InputError, match="expected sqlite") as raised:
        Database("mysql://bot:hunter2@db/bot")
    assert "hunter2" not in str(raised.value)
