"""A conversation in Slack: from a message or a click to its reply."""
