"""What exists on a cluster: workloads, the releases that they belong to, and node pools. No I/O."""
