"""Claiming the rows that are due. A claim is a lease: if its replica dies, the row falls due again."""

from collections.abc import Collection
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Table, case, exists, func, or_, select, true, update

from bot.store import tables
from bot.store.database import transaction

Queue = Literal["escalations", "deliveries", "questions", "recoveries", "watches"]
Key = tuple[Queue, str]
LEASE_SECONDS = 10
ORPHAN_SECONDS = 60  # overdue by this much, a row goes to a replica that does not serve its cluster
URGENT: tuple[Queue, ...] = ("escalations", "deliveries")  # they read no cluster, so any replica takes them
TABLES: dict[Queue, Table] = {
    "escalations": tables.escalations,
    "deliveries": tables.deliveries,
    "questions": tables.questions,
    "recoveries": tables.recoveries,
    "watches": tables.watches,
}


class Claim(Struct, frozen=True):
    queue: Queue
    id: str
    data: str
    created_at: float
    until: float  # the end of the lease, unless it is renewed
    cluster: str | None = None


@transaction
def claim(
    connection: Connection, replica: str, clusters: Collection[str] | None, now: float, room: dict[Queue, int]
) -> tuple[list[Claim], float | None]:
    """The rows taken, at most `room` of each queue, and when the next one of this replica's falls due."""
    claims: list[Claim] = []
    upcoming: list[float] = []
    until = now + LEASE_SECONDS
    for queue, table in TABLES.items():
        if room.get(queue, 0) <= 0:
            continue
        mine = _served(table, None if queue in URGENT else clusters, now)
        first = connection.scalar(select(func.min(table.c.due_at)).where(mine))
        if first is None:
            continue
        upcoming.append(first)
        if first > now:
            continue
        due = select(table.c.id, table.c.data, table.c.created_at, table.c.cluster).where(table.c.due_at <= now, mine)
        due = due.order_by(table.c.due_at).limit(room[queue]).with_for_update(skip_locked=True)
        rows = connection.execute(due).all()
        taken = update(table).where(table.c.id.in_([row.id for row in rows]))
        connection.execute(taken.values(replica=replica, due_at=until, woken=None))
        claims += [Claim(queue, row.id, row.data, row.created_at, until, row.cluster) for row in rows]
    return claims, min(upcoming, default=None)


@transaction
def renew(connection: Connection, replica: str, held: Collection[Key], now: float) -> list[Key]:
    """The leases that this replica still had."""
    renewed: list[Key] = []
    for queue, table in TABLES.items():
        if ids := [id for kind, id in held if kind == queue]:
            rows = update(table).where(table.c.replica == replica, table.c.id.in_(ids))
            rows = rows.values(due_at=now + LEASE_SECONDS).returning(table.c.id)
            renewed += [(queue, id) for id in connection.scalars(rows)]
    return renewed


def release_row(connection: Connection, /, replica: str, claim: Claim, due_at: float | None, **values: Any) -> bool:
    """Gives the row back until `due_at`, or with None for good. False when the lease has been lost.

    A row that was woken while it was held is due at once.
    """
    table = TABLES[claim.queue]
    row = update(table).where(table.c.id == claim.id, table.c.replica == replica)
    due = case((table.c.woken, claim.until - LEASE_SECONDS), else_=due_at)
    return bool(connection.execute(row.values(replica=None, due_at=due, **values)).rowcount)


release = transaction(release_row)


def wake_rows(connection: Connection, table: Table, now: float, *which: ColumnElement[bool]) -> None:
    """Makes unfinished rows due. One that a replica holds falls due as soon as it is given back."""
    is_asleep = table.c.replica.is_(None) & (table.c.due_at > now)
    rows = update(table).where(table.c.due_at.is_not(None), *which)
    connection.execute(rows.values(woken=True, due_at=case((is_asleep, now), else_=table.c.due_at)))


@transaction
def wake_all(connection: Connection, now: float) -> None:
    for table in TABLES.values():
        wake_rows(connection, table, now)


@transaction
def release_all(connection: Connection, replica: str | None, now: float) -> None:
    """Ends the leases of one replica, or with None of all."""
    for table in TABLES.values():
        held = table.c.replica == replica if replica else table.c.replica.is_not(None)
        connection.execute(update(table).where(held).values(replica=None, due_at=now))


@transaction
def has_work(connection: Connection) -> bool:
    return any(connection.scalar(select(exists().where(table.c.due_at.is_not(None)))) for table in TABLES.values())


def _served(table: Table, clusters: Collection[str] | None, now: float) -> ColumnElement[bool]:
    if clusters is None:
        return true()
    return or_(table.c.cluster.is_(None), table.c.cluster.in_(clusters), table.c.due_at <= now - ORPHAN_SECONDS)
