"""Trouble that outlasts a question: watches, escalations, their deliveries, and the evidence of recovery."""
