"""Room on the nodes, and the nodes' own state."""
