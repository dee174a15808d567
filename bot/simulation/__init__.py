"""Plays a cluster forward from a change. No I/O."""
