"""Finds the releases of a repo as its deployers do."""
