"""What /metrics shows. docs/monitoring.md lists it."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from bot.app.chat.port import ChatLockedError

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.3, 1, 3, 10, 30, 120)
WAYS = ("thread", "direct", "pagerduty")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.actions = Counter("whypending_actions", "Audit log entries", ["action"], registry=registry)
        self.reports = Counter("whypending_reports", "Reports posted", ["state"], registry=registry)
        self.faults = Counter("whypending_faults", "Work that failed or was put off", ["source"], registry=registry)
        self.slack_errors = Counter("whypending_slack_errors", "Failed Web API calls", ["method"], registry=registry)
        self.slack_lockouts = Counter(
            "whypending_slack_lockouts", "Calls refused for a revoked token or a lost scope", registry=registry
        )
        self.deliveries = Counter(
            "whypending_deliveries", "Finished deliveries of escalations", ["way", "outcome"], registry=registry
        )
        self.delivery_wait = Gauge(
            "whypending_delivery_wait_seconds", "The age of the oldest waiting delivery", ["way"], registry=registry
        )
        self.ready = Gauge("whypending_ready", "Whether each part of /readyz passes", ["part"], registry=registry)
        self.repo_unreadable = Gauge(
            "whypending_repo_unreadable", "Whether answers come from the clusters alone", registry=registry
        )
        self.in_progress = Gauge("whypending_in_progress", "Rows that this replica holds", registry=registry)
        self.cache_age = Gauge(
            "whypending_cache_age_seconds",
            "Since a cache was current; -1 while it warms",
            ["cluster"],
            registry=registry,
        )
        self.ack_seconds = Histogram(
            "whypending_ack_seconds", "From receipt to commit", buckets=_BUCKETS, registry=registry
        )
        self.answer_seconds = Histogram(
            "whypending_answer_seconds", "From receipt to the end of the answer", buckets=_BUCKETS, registry=registry
        )
        # A series that begins at 1 shows no increase, so those that the alert rules use begin at 0.
        self.faults.labels("bug")
        for way in WAYS:
            self.deliveries.labels(way, "refused")

    def count_slack_error(self, method: str, error: Exception) -> None:
        self.slack_errors.labels(method).inc()
        if isinstance(error, ChatLockedError) or str(error) == "missing_scope":
            self.slack_lockouts.inc()
