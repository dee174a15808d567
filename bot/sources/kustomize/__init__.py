"""Kustomizations, and the kustomize program that builds them."""
