"""Pods that have a node and are not ready."""
