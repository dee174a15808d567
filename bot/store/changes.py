"""The recent changes of each cluster, so that a restart does not forget them."""

import hashlib
from collections.abc import Sequence

from msgspec import json
from sqlalchemy import Connection, delete, func, select

from bot.model.history import ClusterChange, History
from bot.store.database import insert_new, transaction
from bot.store.tables import cluster_changes as table

MOST_CHANGES = 1000  # of one cluster
KEPT_SECONDS = 7 * 86400


@transaction
def load(connection: Connection, cluster: str, now: float) -> History:
    """A row with no data marks when the record began."""
    insert_new(connection, table, id=f"{cluster}/start", cluster=cluster, at=now, data="")
    own = table.c.cluster == cluster
    began = connection.scalar(select(func.min(table.c.at)).where(own, table.c.data == ""))
    rows = connection.scalars(select(table.c.data).where(own, table.c.data != "").order_by(table.c.at))
    return bounded(History(began or now, tuple(json.decode(data, type=ClusterChange) for data in rows)), now)


def bounded(history: History, now: float) -> History:
    since = max(history.since, now - KEPT_SECONDS)
    changes = [change for change in history.changes if change.at >= now - KEPT_SECONDS]
    return History(
        max(since, changes[-MOST_CHANGES].at) if changes[MOST_CHANGES:] else since, tuple(changes[-MOST_CHANGES:])
    )


@transaction
def add(connection: Connection, cluster: str, changes: Sequence[ClusterChange], since: float) -> None:
    """Replicas that see one change in the same minute write one row. What came before `since` is dropped."""
    for change in changes:
        identity = cluster, change.at // 60, change.what, change.kind, change.namespace, change.name, change.after
        key = hashlib.sha256(json.encode((identity, change.before))).hexdigest()[:32]
        insert_new(connection, table, id=key, cluster=cluster, at=change.at, data=json.encode(change).decode())
    own = table.c.cluster == cluster
    connection.execute(delete(table).where(own, table.c.data != "", table.c.at < since))
    connection.execute(table.update().where(own, table.c.data == "", table.c.at < since).values(at=since))
