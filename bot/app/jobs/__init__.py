"""Rows that fall due: storing them, waking them and running them."""
