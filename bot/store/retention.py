"""Forgetting. Work that is still due is never removed."""

from sqlalchemy import Connection, delete, select

from bot.store import tables
from bot.store.database import transaction


@transaction
def purge(connection: Connection, before: float) -> None:
    escalations, deliveries = tables.escalations, tables.deliveries
    undelivered = select(deliveries.c.escalation).where(deliveries.c.due_at.is_not(None))
    for table in (tables.questions, escalations):
        is_over = table.c.due_at.is_(None) & table.c.id.not_in(undelivered)
        connection.execute(delete(table).where(is_over, table.c.created_at < before))
    for table in (tables.escalation_threads, deliveries):
        connection.execute(delete(table).where(table.c.escalation.not_in(select(escalations.c.id))))
    times = tables.threads.c.updated_at, tables.posts.c.tried_at, tables.audit.c.at, tables.moments.c.at
    for column in (*times, tables.alert_causes.c.seen_at):
        connection.execute(delete(column.table).where(column < before))
    changes = tables.cluster_changes
    connection.execute(delete(changes).where(changes.c.at < before, changes.c.data != ""))
    connection.execute(delete(tables.alerts).where(tables.alerts.c.cause.not_in(select(tables.alert_causes.c.cause))))
