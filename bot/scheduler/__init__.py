"""kube-scheduler's filters. No I/O."""
