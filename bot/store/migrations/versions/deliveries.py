"""Deliveries and recovery checks get rows of their own, a row can be woken, and alerts and histories are kept."""

from typing import Any

from alembic import op
from sqlalchemy import Boolean, Column, Double, Index, Integer, Text

revision = "0002"
down_revision = "0001"


def _scheduled(name: str, *columns: Column[Any]) -> None:
    op.create_table(
        name,
        Column("id", Text, primary_key=True),
        Column("cluster", Text),
        Column("created_at", Double, nullable=False),
        Column("due_at", Double, index=True),
        Column("replica", Text),
        Column("data", Text, nullable=False),
        Column("woken", Boolean),
        *columns,
    )


def upgrade() -> None:
    """Every new column may be null, so a replica of the release before can still write while it is replaced."""
    for table in ("questions", "watches", "escalations"):
        op.add_column(table, Column("woken", Boolean))
    op.add_column("watches", Column("scope", Text))
    op.add_column("escalation_threads", Column("asker", Text))
    op.add_column("escalations", Column("snoozed_until", Double))
    op.add_column("escalations", Column("handovers", Integer))
    op.add_column("escalations", Column("handed_to", Text))
    _scheduled("recoveries", Column("scope", Text))
    _scheduled(
        "deliveries",
        Column("escalation", Text, nullable=False, index=True),
        Column("way", Text, nullable=False),
        Column("route", Text, nullable=False),
        Column("position", Integer, nullable=False),
        Column("subject", Text, nullable=False),
        Column("outcome", Text),
    )
    op.create_table(
        "cluster_changes",
        Column("id", Text, primary_key=True),
        Column("cluster", Text, nullable=False, index=True),
        Column("at", Double, nullable=False),
        Column("data", Text, nullable=False),
    )
    op.create_table("probe", Column("id", Text, primary_key=True), Column("filler", Text, nullable=False))
    op.create_table(
        "moments",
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
    op.create_table(
        "alert_causes",
        Column("channel", Text, primary_key=True),
        Column("cause", Text, primary_key=True),
        Column("thread", Text, nullable=False),
        Column("seen_at", Double, nullable=False),
    )
    op.create_table(
        "alerts",
        Column("channel", Text, primary_key=True),
        Column("cause", Text, primary_key=True),
        Column("subject", Text, primary_key=True),
        Column("thread", Text, nullable=False),
        Column("firing", Boolean, nullable=False),
    )
