"""Questions, and the threads that they were asked in."""

from collections.abc import Sequence

from msgspec import json
from sqlalchemy import Connection, exists, or_, select, update

from bot.model.question import Question
from bot.store.database import insert, insert_new, transaction
from bot.store.leases import LEASE_SECONDS, Claim
from bot.store.records import Incoming, Thread, encoded
from bot.store.tables import questions, threads


@transaction
def add(connection: Connection, replica: str, batch: Sequence[Incoming], now: float) -> list[Claim]:
    """Stores those that are new, already leased to `replica`."""
    unique = {incoming.id: incoming for incoming in batch}
    claims = {
        id: Claim("questions", id, encoded(incoming), now + order * 1e-6, now + LEASE_SECONDS)
        for order, (id, incoming) in enumerate(unique.items())
    }
    rows = [
        {
            "id": id,
            "channel": unique[id].channel,
            "thread": unique[id].thread,
            "created_at": claims[id].created_at,
            "due_at": claims[id].until,
            "replica": replica,
            "data": claims[id].data,
        }
        for id in sorted(claims)  # one order for every replica, or two batches could deadlock
    ]
    new = set(
        connection.scalars(insert(connection, questions).on_conflict_do_nothing().returning(questions.c.id), rows)
    )
    return [claim for id, claim in claims.items() if id in new]


@transaction
def finish(connection: Connection, id: str) -> None:
    """The row stays, without its text, so that a late retry from Slack is known."""
    connection.execute(update(questions).where(questions.c.id == id).values(due_at=None, replica=None, data=""))


@transaction
def is_unfinished(connection: Connection, id: str) -> bool:
    return connection.scalar(select(questions.c.due_at).where(questions.c.id == id)) is not None


@transaction
def is_ours(connection: Connection, channel: str, thread: str) -> bool:
    """Whether the bot has answered in this thread, or is about to."""
    answered = exists().where(threads.c.channel == channel, threads.c.thread == thread)
    asked = exists().where(
        questions.c.channel == channel, questions.c.thread == thread, questions.c.due_at.is_not(None)
    )
    return bool(connection.scalar(select(or_(answered, asked))))


@transaction
def has_earlier(connection: Connection, channel: str, thread: str | None, created_at: float) -> bool:
    """Whether an earlier message of the thread, or with None of the channel, is still unanswered."""
    here = [questions.c.channel == channel, *([questions.c.thread == thread] if thread else [])]
    earlier = exists().where(*here, questions.c.due_at.is_not(None), questions.c.created_at < created_at)
    return bool(connection.scalar(select(earlier)))


@transaction
def place(connection: Connection, id: str, channel: str, thread: str) -> None:
    """Gives a slash command the thread that was opened for it."""
    connection.execute(update(questions).where(questions.c.id == id).values(channel=channel, thread=thread))


@transaction
def thread(connection: Connection, channel: str, ts: str) -> Thread | None:
    data = connection.scalar(select(threads.c.data).where(threads.c.channel == channel, threads.c.thread == ts))
    return json.decode(data, type=Thread) if data else None


@transaction
def latest_thread(connection: Connection, channel: str, since: float) -> Thread | None:
    recent = select(threads).where(threads.c.channel == channel, threads.c.updated_at >= since)
    row = connection.execute(recent.order_by(threads.c.updated_at.desc()).limit(1)).first()
    return json.decode(row.data, type=Thread) if row else None


@transaction
def save_thread(connection: Connection, channel: str, ts: str, state: Thread, now: float) -> None:
    values = {"updated_at": now, "data": encoded(state)}
    statement = insert(connection, threads).values(channel=channel, thread=ts, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["channel", "thread"], set_=values))


@transaction
def start_thread(connection: Connection, channel: str, ts: str, question: Question, now: float) -> None:
    insert_new(connection, threads, channel=channel, thread=ts, updated_at=now, data=encoded(Thread(question)))
