"""The way from the repo to the pod: syncs, manual changes and rollouts."""
