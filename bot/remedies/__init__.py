"""From findings to steps: finds the edits that are enough, and proves them by simulation."""
