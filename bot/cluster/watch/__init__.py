"""Keeps a live cluster in memory by list and watch."""
