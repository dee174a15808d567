"""Reads and writes snapshot files."""

from bot.cluster.file.contents import read_snapshot

__all__ = ["read_snapshot"]
