"""What a release's own files show, with no cluster."""
