"""Who asked what, and who was paged. The rate limit counts these rows, so it holds across replicas."""

from msgspec import Struct, structs
from sqlalchemy import Connection, func, select

from bot import redact
from bot.store.database import insert_new, transaction
from bot.store.tables import audit


class Entry(Struct, frozen=True):
    id: str  # the same on a retry, which so adds no second row
    at: float
    actor: str
    channel: str
    action: str
    cluster: str | None = None
    detail: str = ""


@transaction
def record(connection: Connection, entry: Entry) -> bool:
    return insert_new(connection, audit, **redact.strings(structs.asdict(entry)))


@transaction
def admit(connection: Connection, entry: Entry, per_minute: int) -> bool:
    """Records a question. False, and recorded as `rate_limited`, when its user is over the limit."""
    recent = select(func.count()).where(
        audit.c.actor == entry.actor, audit.c.action == entry.action, audit.c.at > entry.at - 60
    )
    admitted = connection.execute(recent).scalar_one() < per_minute
    row = redact.strings(structs.asdict(entry)) | ({} if admitted else {"action": "rate_limited"})
    if insert_new(connection, audit, **row):
        return admitted
    return bool(connection.scalar(select(audit.c.action).where(audit.c.id == entry.id)) != "rate_limited")
