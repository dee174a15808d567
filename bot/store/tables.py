"""The schema as the queries see it. A change here needs a migration in migrations/versions/."""

from typing import Any

from sqlalchemy import Boolean, Column, Double, Index, Integer, MetaData, Table, Text

metadata = MetaData()


def _scheduled(name: str, *columns: Column[Any]) -> Table:
    """Rows that fall due. While `replica` holds one, `due_at` is the end of its lease; it is null once done."""
    return Table(
        name,
        metadata,
        Column("id", Text, primary_key=True),
        Column("cluster", Text),
        Column("created_at", Double, nullable=False),
        Column("due_at", Double, index=True),
        Column("replica", Text),
        Column("data", Text, nullable=False),
        Column("woken", Boolean),  # something has happened since it was claimed
        *columns,
    )


questions = _scheduled("questions", Column("channel", Text, nullable=False), Column("thread", Text, nullable=False))
Index("ix_questions_thread", questions.c.channel, questions.c.thread)
watches = _scheduled(
    "watches", Column("channel", Text, nullable=False), Column("thread", Text, nullable=False), Column("scope", Text)
)
recoveries = _scheduled("recoveries", Column("scope", Text))  # one for each open escalation, under its ID
deliveries = _scheduled(
    "deliveries",
    Column("escalation", Text, nullable=False, index=True),
    Column("way", Text, nullable=False),
    Column("route", Text, nullable=False),  # those of one route arrive in the order of `position`
    Column("position", Integer, nullable=False),
    Column("subject", Text, nullable=False),
    Column("outcome", Text),  # null while it waits
)
escalations = _scheduled(
    "escalations",
    Column("incident", Text, nullable=False, index=True),
    Column("open_incident", Text, unique=True),  # null once closed, so that an incident has one open escalation
    Column("state", Text, nullable=False),
    Column("actor", Text),
    Column("pool", Text),
    Column("snoozed_until", Double),
    Column("handovers", Integer),  # how often a person has passed it on
    Column("handed_to", Text),  # the last time: Slack IDs with spaces between, or none for the next owner
)
escalation_threads = Table(
    "escalation_threads",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("thread", Text, primary_key=True),
    Column("escalation", Text, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("asker", Text),  # null for an owner's direct message, and in rows of schema 0001
)
threads = Table(
    "threads",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("thread", Text, primary_key=True),
    Column("updated_at", Double, nullable=False),
    Column("data", Text, nullable=False),
)
posts = Table(
    "posts",
    metadata,
    Column("marker", Text, primary_key=True),
    Column("tried_at", Double, nullable=False),
    Column("ts", Text),  # null while it is unknown whether Slack took the message
)
cluster_changes = Table(
    "cluster_changes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("cluster", Text, nullable=False, index=True),
    Column("at", Double, nullable=False),
    Column("data", Text, nullable=False),
)
moments = Table(
    "moments",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("channel", Text, nullable=False),
    Column("thread", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("cluster", Text),
    Column("subject", Text),
    Column("cause", Text),
    Column("data", Text, nullable=False),
    Index("ix_moments_thread", "channel", "thread"),
    Index("ix_moments_cluster", "cluster", "at"),
)
alert_causes = Table(
    "alert_causes",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("cause", Text, primary_key=True),
    Column("thread", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
)
alerts = Table(
    "alerts",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("cause", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("thread", Text, nullable=False),
    Column("firing", Boolean, nullable=False),
)
probe = Table("probe", metadata, Column("id", Text, primary_key=True), Column("filler", Text, nullable=False))
audit = Table(
    "audit",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("cluster", Text),
    Column("detail", Text, nullable=False),
    Index("ix_audit_actor", "actor", "at"),
)
