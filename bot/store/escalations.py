"""Escalations. People change the columns; only the replica that holds the lease changes `data`."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec import json
from sqlalchemy import Connection, Row, case, func, select, update

from bot.store import deliveries, leases
from bot.store.database import StoreError, insert_new, transaction
from bot.store.leases import Claim
from bot.store.records import OPEN, Delivery, Escalation, EscalationState, Incident, Link, Progress, encoded
from bot.store.tables import escalation_threads as links
from bot.store.tables import escalations, recoveries


def _record(row: Row[Any]) -> Escalation:
    incident = json.decode(row.data, type=Incident)
    wishes = row.snoozed_until or 0, row.handovers or 0, tuple((row.handed_to or "").split())
    return Escalation(row.id, row.state, incident, row.created_at, row.actor, row.pool, row.incident, *wishes)


@transaction
def open_or_join(connection: Connection, id: str, key: str, incident: Incident, now: float) -> Escalation:
    """The open escalation of the incident `key`, made under `id` if there is none. The thread is linked to it."""
    insert_new(
        connection,
        escalations,
        id=id,
        incident=key,
        open_incident=key,
        state="paging",
        cluster=incident.question.cluster,
        created_at=now,
        due_at=now,
        data=encoded(incident),
    )
    row = connection.execute(select(escalations).where(escalations.c.id == id)).first()
    row = row or connection.execute(select(escalations).where(escalations.c.open_incident == key)).first()
    if row is None:
        raise StoreError("the escalation closed while it was being joined")
    place = {"channel": incident.channel, "thread": incident.thread, "asker": incident.asker}
    insert_new(connection, links, escalation=row.id, created_at=now, **place)
    return _record(row)


@transaction
def link(connection: Connection, id: str, channel: str, thread: str, now: float) -> None:
    insert_new(connection, links, escalation=id, channel=channel, thread=thread, created_at=now)


@transaction
def get(connection: Connection, id: str) -> Escalation | None:
    row = connection.execute(select(escalations).where(escalations.c.id == id)).first()
    return _record(row) if row else None


@transaction
def of_thread(connection: Connection, channel: str, thread: str | None) -> Escalation | None:
    """The newest that the thread is linked to, or with None any thread of the channel."""
    linked = select(escalations).join(links, links.c.escalation == escalations.c.id)
    linked = linked.where(links.c.channel == channel, *([links.c.thread == thread] if thread else []))
    row = connection.execute(linked.order_by(links.c.created_at.desc()).limit(1)).first()
    return _record(row) if row else None


@transaction
def still_open(connection: Connection) -> list[Escalation]:
    """The oldest first."""
    rows = select(escalations).where(escalations.c.open_incident.is_not(None)).order_by(escalations.c.created_at)
    return [_record(row) for row in connection.execute(rows)]


@transaction
def answered(connection: Connection, key: str, since: float) -> Escalation | None:
    """The newest escalation of this incident in which an owner named the pool."""
    rows = select(escalations).where(
        escalations.c.incident == key, escalations.c.state == "answered", escalations.c.created_at >= since
    )
    row = connection.execute(rows.order_by(escalations.c.created_at.desc()).limit(1)).first()
    return _record(row) if row else None


@transaction
def threads(connection: Connection, id: str) -> list[Link]:
    rows = connection.execute(select(links).where(links.c.escalation == id).order_by(links.c.created_at))
    return [Link(row.channel, row.thread, row.asker) for row in rows]


@transaction
def move(
    connection: Connection,
    id: str,
    state: EscalationState,
    now: float,
    *,
    only_from: Collection[EscalationState] = OPEN,
    actor: str | None = None,
    pool: str | None = None,
) -> bool:
    """Changes the state and makes the row due. False when it was in none of the states `only_from`."""
    closed = {} if state in OPEN else {"open_incident": None}
    return _change(connection, id, only_from, now, state=state, actor=actor, pool=pool, **closed)


@transaction
def snooze(connection: Connection, id: str, until: float, now: float) -> bool:
    """False when no ping is to come."""
    return _change(connection, id, ["paging"], now, snoozed_until=until)


@transaction
def hand_over(connection: Connection, id: str, to: Sequence[str], now: float) -> bool:
    """Has these pinged at once, or with none the next owner. False when it is closed."""
    count = func.coalesce(escalations.c.handovers, 0) + 1
    paging = {"state": "paging", "actor": None, "snoozed_until": None}
    return _change(connection, id, OPEN, now, handovers=count, handed_to=" ".join(to), **paging)


def _change(connection: Connection, id: str, only_from: Collection[str], now: float, **values: Any) -> bool:
    due_at = case((escalations.c.replica.is_(None), now), else_=escalations.c.due_at)
    change = update(escalations).where(escalations.c.id == id, escalations.c.state.in_(only_from))
    return bool(connection.execute(change.values(due_at=due_at, woken=True, **values)).rowcount)


@transaction
def advance(
    connection: Connection,
    replica: str,
    claim: Claim,
    incident: Incident,
    batch: Sequence[Delivery],
    due_at: float | None,
    now: float,
) -> None:
    """Commits a step together with what it has to say, and gives the row back. Without the lease, it does nothing."""
    if not leases.release_row(connection, replica, claim, due_at, data=encoded(incident)):
        return
    deliveries.enqueue(connection, batch, now)
    if due_at is None:
        leases.wake_rows(connection, recoveries, now, recoveries.c.id == claim.id)
    else:
        check = {"cluster": incident.question.cluster, "data": encoded(Progress(incident.troubled))}
        insert_new(connection, recoveries, id=claim.id, created_at=now, due_at=now, **check)
