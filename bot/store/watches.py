"""Rows that sleep until their cluster changes: watches, one for each subject of a thread, and recovery checks."""

from collections.abc import Callable, Collection

from msgspec import json
from sqlalchemy import Connection, delete, select

from bot.store import leases
from bot.store.database import insert_new, transaction
from bot.store.leases import Claim
from bot.store.records import Progress, Scope, Watch, encoded
from bot.store.tables import recoveries, watches


@transaction
def add(connection: Connection, watch: Watch, now: float) -> None:
    question = watch.question
    insert_new(
        connection,
        watches,
        id=f"{watch.channel}:{watch.thread}:{question.cluster}:{question.release or question.typed_release}",
        channel=watch.channel,
        thread=watch.thread,
        cluster=question.cluster,
        created_at=now,
        due_at=now,
        data=encoded(watch),
    )


@transaction
def sleep(connection: Connection, replica: str, claim: Claim, data: Watch | Progress, until: float) -> None:
    """Gives the row back, to be woken by a change in its scope, or else at `until`."""
    scope = (data.progress if isinstance(data, Watch) else data).scope
    leases.release_row(connection, replica, claim, until, data=encoded(data), scope=scope and encoded(scope))


@transaction
def wake(
    connection: Connection, clusters: Collection[str], is_touched: Callable[[str, Scope], bool], now: float
) -> None:
    """Wakes the rows of these clusters whose scope is touched, or not known yet."""
    for table in (recoveries, watches):
        rows = select(table.c.id, table.c.cluster, table.c.scope).where(table.c.cluster.in_(clusters))
        ids = [
            row.id
            for row in connection.execute(rows)
            if row.scope is None or is_touched(row.cluster, json.decode(row.scope, type=Scope))
        ]
        if ids:
            leases.wake_rows(connection, table, now, table.c.id.in_(ids))


@transaction
def progress(connection: Connection, escalation: str) -> Progress | None:
    data = connection.scalar(select(recoveries.c.data).where(recoveries.c.id == escalation))
    return json.decode(data, type=Progress) if data else None


@transaction
def remove(connection: Connection, claim: Claim) -> None:
    table = leases.TABLES[claim.queue]
    connection.execute(delete(table).where(table.c.id == claim.id))


@transaction
def remove_all(connection: Connection, channel: str, thread: str) -> int:
    return connection.execute(delete(watches).where(watches.c.channel == channel, watches.c.thread == thread)).rowcount


@transaction
def remove_own(connection: Connection, channel: str, user: str, name: str | None, cluster: str | None) -> int:
    """A person's watches in any thread of the channel: all, or those of this release or cluster."""
    rows = connection.execute(select(watches.c.id, watches.c.data).where(watches.c.channel == channel))
    ids = [
        row.id
        for row in rows
        if (watch := json.decode(row.data, type=Watch)).user == user
        and name in (None, watch.question.release, watch.question.typed_release)
        and cluster in (None, watch.question.cluster)
    ]
    return connection.execute(delete(watches).where(watches.c.id.in_(ids))).rowcount
