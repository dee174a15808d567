"""Pods that a controller or a queue holds back."""
