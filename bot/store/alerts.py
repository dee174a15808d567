"""The alerts that are firing in each channel, by cause, so that a cause gets one report however many alerts it has."""

from sqlalchemy import Connection, delete, func, select, update

from bot.store.database import insert_new, transaction
from bot.store.tables import alert_causes, alerts

QUIET_SECONDS = 13 * 3600  # just over kube-prometheus's repeat interval; an alert after this long is a new one


@transaction
def fired(connection: Connection, channel: str, thread: str, subject: str, cause: str, now: float) -> tuple[str, int]:
    """The thread that has the report on this cause, and this alert's number among the cause's; 0 for a repeat."""
    mine = alert_causes.c.channel == channel, alert_causes.c.cause == cause
    connection.execute(delete(alert_causes).where(*mine, alert_causes.c.seen_at < now - QUIET_SECONDS))
    if insert_new(connection, alert_causes, channel=channel, cause=cause, thread=thread, seen_at=now):
        connection.execute(delete(alerts).filter_by(channel=channel, cause=cause))
    first = connection.scalar(update(alert_causes).where(*mine).values(seen_at=now).returning(alert_causes.c.thread))
    insert_new(connection, alerts, channel=channel, cause=cause, subject=subject, thread=thread, firing=True)
    own = update(alerts).filter_by(channel=channel, cause=cause, subject=subject).values(firing=True)
    is_new = connection.scalar(own.returning(alerts.c.thread)) == thread
    return first or thread, _count(connection, channel, cause) if is_new else 0


def _count(connection: Connection, channel: str, cause: str) -> int:
    return connection.execute(
        select(func.count()).select_from(alerts).filter_by(channel=channel, cause=cause)
    ).scalar_one()


count = transaction(_count)


@transaction
def cleared(connection: Connection, channel: str, subject: str) -> list[str]:
    """The threads whose last firing alert this was."""
    ended = update(alerts).filter_by(channel=channel, subject=subject).values(firing=False).returning(alerts.c.cause)
    causes = list(connection.scalars(ended))
    firing = select(alerts.c.cause).filter_by(channel=channel, firing=True)
    over = alert_causes.c.cause.in_(causes), alert_causes.c.cause.not_in(firing)
    return list(connection.scalars(select(alert_causes.c.thread).filter_by(channel=channel).where(*over)))
