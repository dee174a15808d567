"""Selectors, taints and the rules between pods."""
