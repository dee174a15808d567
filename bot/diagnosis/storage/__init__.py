"""The chain from a pod to its claim, class, provisioner and volume."""
