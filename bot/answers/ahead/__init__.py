"""Answers about what has not happened yet: a drain, a lost zone, more replicas; and the fleet as a whole."""
