"""What brought the trouble on: a commit, a new revision of the workload, or a change in the cluster."""
