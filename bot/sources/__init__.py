"""A checkout at one commit to a Release."""
