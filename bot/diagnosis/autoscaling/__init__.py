"""What cluster-autoscaler or Karpenter is doing about a pool."""
