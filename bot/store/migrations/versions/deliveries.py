"""Deliveries and recovery checks get rows of their own, a row can be woken, and clusters get a history."""

from typing import Any

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, Text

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
