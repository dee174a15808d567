"""From a question, a checkout and a snapshot to a report. Blocking code, which the service runs off the event loop."""
