"""A Helm release's values files as a Source."""
