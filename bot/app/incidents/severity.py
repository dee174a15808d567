"""How urgent a page is: by what is down, and at most what the cluster's `severity` allows."""

from bot.config.schema import ClusterConfig, Config
from bot.model.report import Report
from bot.store.records import Severity

_ORDER: tuple[Severity, ...] = ("info", "warning", "error", "critical")


def is_the_schedulers(key: str) -> bool:
    """Whether the incident with this key is a fault of the whole cluster."""
    return key.count("/") > 1 and key.endswith("/scheduling")


def of(report: Report) -> Severity:
    if report.escalation and is_the_schedulers(report.escalation.key):
        return "critical"
    if report.state == "unknown":
        return "error"
    shares = [row.ready / row.desired for row in report.workloads if row.state != "healthy" and row.desired]
    least_ready = min(shares, default=1)
    if least_ready == 0:
        return "critical"
    return "error" if least_ready < 0.5 else "warning"


def capped(config: Config, cluster: str, severity: Severity) -> Severity:
    return min(severity, config.clusters.get(cluster, ClusterConfig()).severity, key=_ORDER.index)
