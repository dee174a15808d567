"""What counts as recovered: the same workloads are seen ready, on a cluster that is in touch, and stay so.

The absence of a fault is no evidence. Pods that have vanished, crash or cannot be read have not recovered.
"""

import time

from msgspec import Struct
from msgspec.structs import replace

from bot.app.access import Asker
from bot.app.engine import Observation
from bot.app.incidents import severity
from bot.app.runtime import Runtime
from bot.config.schema import Config
from bot.errors import InputError
from bot.model.question import Question
from bot.model.raw import moment
from bot.model.report import Report, WorkloadRow
from bot.model.snapshot import Snapshot
from bot.store.records import Progress, Scope, Workloads

HOLD_SECONDS, HOLD_INTERVALS = 60, 6  # the default is the shorter
SHORTEST_GAP_SECONDS = 5
REST_SECONDS = 900  # the longest sleep: new events and a lease that lapses change no object that is watched
LEASE_SECONDS = 45  # the scheduler renews its lease every two seconds
MOST_WORKLOADS = 200
_SCHEDULER_FAULTS = {"scheduler-down", "scheduler-stalled"}


class Look(Struct, frozen=True):
    progress: Progress
    report: Report | None  # None when the cluster could not be read, or lacks the subject
    recovered: bool
    again_at: float  # unless a change comes first


def troubled_in(report: Report) -> Workloads:
    return tuple(_key(row) for row in report.workloads if row.state != "healthy")[:MOST_WORKLOADS]


async def look(
    runtime: Runtime, asker: Asker, question: Question, before: Progress, since: float, *, scheduler: bool = False
) -> Look:
    """With `scheduler`, the trouble was the scheduler's, and it too must be seen to work."""
    started, interval = time.time(), runtime.config.slack.watch_interval_seconds
    if not runtime.serves(question.cluster):
        return Look(before, None, False, started + interval)
    try:
        seen = await runtime.service.observe(asker, question)
        troubled = before.troubled or (troubled_in(seen.report) if seen else ())
        is_ready = seen is not None and await _is_ready(runtime, asker, question, seen, troubled)
        if seen and is_ready and scheduler:
            is_ready = await _scheduler_works(runtime, asker, question, seen.snapshot, since)
    except InputError:  # a broken commit is usually followed by its mend
        seen, is_ready = None, False
    now, hold = time.time(), _hold_seconds(runtime.config)
    unexplained_until = now + min(max(interval, (now - since) / 4), REST_SECONDS)
    if seen is None:
        return Look(replace(before, ready_since=None), None, False, unexplained_until)

    report = seen.report
    scope = _scope(report, troubled, is_whole_cluster=question.question == "cluster")
    if not is_ready:
        impact = before.severity if report.state == "healthy" else severity.of(report)
        again_at = now + REST_SECONDS if report.causes else unexplained_until  # a cause may show only with time
        return Look(Progress(troubled, scope, None, now, impact), report, False, again_at)
    is_unbroken = started - before.seen_at <= max(hold / 2, SHORTEST_GAP_SECONDS)
    ready_since = before.ready_since if before.ready_since and is_unbroken else now
    progress = Progress(troubled, scope, ready_since, now, before.severity)
    return Look(progress, report, started >= ready_since + hold, min(now + hold / HOLD_INTERVALS, ready_since + hold))


def _hold_seconds(config: Config) -> float:
    return config.escalation.recovery_seconds or min(HOLD_SECONDS, HOLD_INTERVALS * config.slack.watch_interval_seconds)


def _key(row: WorkloadRow) -> tuple[str, str]:
    return row.namespace, row.name


def _scope(report: Report, troubled: Workloads, is_whole_cluster: bool) -> Scope:
    workloads = tuple(dict.fromkeys([*troubled, *map(_key, report.workloads)]))
    return Scope() if is_whole_cluster else Scope(workloads, report.release)


async def _is_ready(runtime: Runtime, asker: Asker, question: Question, seen: Observation, troubled: Workloads) -> bool:
    rows = {_key(row): row for row in seen.report.workloads}
    if seen.report.state != "healthy":
        return False
    if not troubled and question.question != "cluster":  # the trouble itself was never seen
        wanted = [row for row in rows.values() if row.desired]
        return bool(wanted) and all(map(_has_its_replicas, wanted))
    for key in troubled:
        if _is_complete(seen.snapshot, *key):
            continue
        # A report lists only so many workloads, and one on a whole cluster none that is healthy.
        row = rows.get(key) or await _ask_about(runtime, asker, question, key)
        if row is None or not _has_its_replicas(row):
            return False
    return True


def _has_its_replicas(row: WorkloadRow) -> bool:
    return row.state == "healthy" and 0 < row.desired <= row.ready


def _is_complete(snapshot: Snapshot, namespace: str, title: str) -> bool:
    """A Job that has succeeded and a claim that is bound have no replicas to count."""
    kind, _, name = title.partition("/")
    found = snapshot.get(kind, name, namespace)
    if found is None:
        return False
    if kind == "Job":
        return found.is_true("Complete")
    return kind == "PersistentVolumeClaim" and found.status.get("phase") == "Bound"


async def _ask_about(runtime: Runtime, asker: Asker, asked: Question, key: tuple[str, str]) -> WorkloadRow | None:
    namespace, title = key
    name = title.partition("/")[2]
    question = Question("pending", cluster=asked.cluster, namespace=namespace, typed_release=name, cluster_only=True)
    seen = await runtime.service.observe(asker, question)
    return next((row for row in seen.report.workloads if _key(row) == key), None) if seen else None


async def _scheduler_works(runtime: Runtime, asker: Asker, asked: Question, snapshot: Snapshot, since: float) -> bool:
    """It renews its lease or, where that is hidden, has bound a pod; and it leaves no pod ignored."""
    lease = snapshot.get("Lease", "kube-scheduler", "kube-system")
    if renewed := moment(lease.spec.get("renewTime")) if lease else None:
        is_alive = snapshot.now - renewed < LEASE_SECONDS
    else:
        is_alive = any((pod.scheduled or 0) >= int(since) for pod in snapshot.all_pods())
    seen = await runtime.service.observe(asker, Question("cluster", cluster=asked.cluster)) if is_alive else None
    return seen is not None and not _SCHEDULER_FAULTS & {cause.code for cause in seen.report.causes}
