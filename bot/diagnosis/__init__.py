"""Why one workload's pods are not where they belong, in one snapshot, live or simulated. No I/O."""
