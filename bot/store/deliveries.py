"""Deliveries: one row for each thing that an escalation has to say, and each way of saying it."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, json
from sqlalchemy import Connection, exists, func, select, update

from bot.store import leases
from bot.store.database import insert_new, transaction
from bot.store.records import Delivery, encoded
from bot.store.tables import deliveries, escalations

# `refused`: trying again would not help. `dropped`: nobody needs it any more. `split`: into direct messages.
Outcome = Literal["sent", "refused", "dropped", "split"]
_waiting = deliveries.c.outcome.is_(None)


class Waiting(Struct, frozen=True):
    delivery: Delivery
    is_next: bool  # on its route


def enqueue(connection: Connection, batch: Sequence[Delivery], now: float) -> None:
    """Part of the caller's transaction. A delivery whose ID is known is left as it is."""
    for delivery in batch:
        position = connection.scalar(select(func.count()).where(deliveries.c.escalation == delivery.escalation))
        insert_new(
            connection,
            deliveries,
            id=delivery.id,
            escalation=delivery.escalation,
            way=delivery.way,
            route=delivery.route,
            position=position,
            subject=delivery.subject,
            created_at=now,
            due_at=now,
            data=encoded(delivery),
        )


add = transaction(enqueue)


@transaction
def waiting(connection: Connection, id: str) -> Waiting | None:
    row = connection.execute(select(deliveries).where(deliveries.c.id == id, _waiting)).first()
    if row is None:
        return None
    same_route = deliveries.c.escalation == row.escalation, deliveries.c.route == row.route
    earlier = exists().where(*same_route, _waiting, deliveries.c.position < row.position)
    return Waiting(json.decode(row.data, type=Delivery), not connection.scalar(select(earlier)))


@transaction
def finish(connection: Connection, done: Delivery, outcome: Outcome, following: Sequence[Delivery], now: float) -> None:
    """Wakes the next on its route and, unless it arrived, the escalation, which may then go on to the next owner."""
    # Locks the escalation, so that its deliveries are numbered and finished one transaction at a time.
    connection.execute(select(escalations.c.id).where(escalations.c.id == done.escalation).with_for_update())
    row = update(deliveries).where(deliveries.c.id == done.id, _waiting)
    connection.execute(row.values(outcome=outcome, due_at=None, replica=None))
    enqueue(connection, following, now)
    same_route = deliveries.c.escalation == done.escalation, deliveries.c.route == done.route
    leases.wake_rows(connection, deliveries, now, *same_route)
    if outcome != "sent":
        leases.wake_rows(connection, escalations, now, escalations.c.id == done.escalation)


@transaction
def reached_nobody(connection: Connection, escalation: str, subject: str) -> bool:
    """Whether every way of saying this has been tried to the end, and none arrived."""
    mine = deliveries.c.escalation == escalation, deliveries.c.subject == subject
    outcomes = set(connection.scalars(select(deliveries.c.outcome).where(*mine)))
    return bool(outcomes) and not outcomes & {None, "sent"}


@transaction
def oldest(connection: Connection) -> dict[str, float]:
    """For each way, when its oldest waiting delivery was made."""
    rows = select(deliveries.c.way, func.min(deliveries.c.created_at)).where(deliveries.c.due_at.is_not(None))
    return dict(connection.execute(rows.group_by(deliveries.c.way)).tuples().all())
