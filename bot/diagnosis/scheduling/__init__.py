"""Pods that have no node, and the scheduler itself."""
