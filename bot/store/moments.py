"""What happened in each thread, in order: the source of "has this happened before?" and of a timeline."""

from collections.abc import Collection

from msgspec import json
from sqlalchemy import Connection, delete, or_, select

from bot.store.database import insert_new, transaction
from bot.store.records import ENDINGS, Moment, encoded
from bot.store.tables import alert_causes, moments

MOST = 500


@transaction
def add(connection: Connection, id: str, moment: Moment) -> None:
    """`id` is the same on a retry. Once a thread's trouble has ended, the next alert of its kind is a new one."""
    place = {"channel": moment.channel, "thread": moment.thread}
    insert_new(
        connection,
        moments,
        id=f"{id}:{moment.kind}:{moment.channel}:{moment.thread}",
        at=moment.at,
        kind=moment.kind,
        cluster=moment.cluster,
        subject=moment.subject,
        cause=moment.cause,
        data=encoded(moment),
        **place,
    )
    if moment.kind in ENDINGS and moment.kind != "resolved":  # a person may close what goes on firing
        connection.execute(delete(alert_causes).filter_by(**place))


@transaction
def of_thread(connection: Connection, channel: str, thread: str) -> list[Moment]:
    rows = select(moments.c.data).filter_by(channel=channel, thread=thread).order_by(moments.c.at.desc()).limit(MOST)
    return [json.decode(data, type=Moment) for data in connection.scalars(rows)][::-1]


@transaction
def troubles(connection: Connection, clusters: Collection[str], subject: str | None, cause: str | None) -> list[Moment]:
    """The reports of a fault on these clusters, newest first: of this subject or this cause, or else all."""
    alike = [column == value for column, value in ((moments.c.subject, subject), (moments.c.cause, cause)) if value]
    rows = select(moments.c.data).where(moments.c.kind == "trouble", moments.c.cluster.in_(clusters))
    rows = (rows.where(or_(*alike)) if alike else rows).order_by(moments.c.at.desc()).limit(MOST)
    return [json.decode(data, type=Moment) for data in connection.scalars(rows)]
