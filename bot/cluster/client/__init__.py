"""Reads a live cluster: kubeconfig, credentials, requests and lists."""
