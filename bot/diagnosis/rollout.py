"""A pod that waits for its own previous revision, which waits for it; and one that its controller left behind."""

from collections.abc import Sequence

from bot.diagnosis import simulation
from bot.diagnosis.blockers import by_code, code_of
from bot.diagnosis.blueprint import Blueprint
from bot.diagnosis.case import Subject
from bot.diagnosis.workloads import may_stop
from bot.model.diagnosis import Edit, Finding, say
from bot.model.objects import Pod
from bot.model.raw import dig
from bot.model.snapshot import Snapshot
from bot.scheduler.filter import Rejection
from bot.scheduler.inter_pod_affinity import Repelled
from bot.scheduler.judge import Judge
from bot.scheduler.node_ports import PortTaken
from bot.scheduler.volume_restrictions import VolumeInUse


def old_pods(subject: Subject) -> list[Pod]:
    workload = subject.workload
    if workload.kind == "DaemonSet":
        surging = dig(subject.template.strategy, "rollingUpdate", "maxSurge") not in (None, 0, "0", "0%")
        return workload.placed if surging else []
    return [pod for pod in workload.placed if workload.kind == "Deployment" and not workload.is_current(pod)]


def _unavailable(subject: Subject) -> int:
    """What a Deployment has already spent of its `maxUnavailable`."""
    return subject.workload.lacking if subject.workload.kind == "Deployment" else 0


def is_stuck(subject: Subject, template: Blueprint) -> bool:
    return may_stop(subject.workload.kind, template.strategy, subject.workload.desired) <= _unavailable(subject)


def _holder(rejection: Rejection) -> Pod | None:
    if isinstance(rejection, Repelled):
        return rejection.other
    return rejection.holder if isinstance(rejection, PortTaken | VolumeInUse) else None


def in_the_way(subject: Subject, pod: Pod, snapshot: Snapshot, nodes: Sequence[str]) -> tuple[list[str], bool]:
    """The blockers that the previous revision puts in this pod's way, and whether they are more than lack of room."""
    old = old_pods(subject)
    if not old:
        return [], False
    keys, verdicts = {other.key for other in old}, Judge(pod, snapshot).verdicts(nodes)
    held = by_code(verdicts, snapshot, subject.pools)
    ruled = {
        code_of(rejection, snapshot.nodes[name].node, subject.pools)
        for name, found in verdicts.items()
        for rejection in found
        if (holder := _holder(rejection)) and holder.key in keys
    }
    freed = not ruled and simulation.place([pod], snapshot.changed(remove=old), nodes).complete
    return sorted(held if freed else ruled), bool(ruled)


def finding(subject: Subject, template: Blueprint, held_by: Sequence[str]) -> Finding:
    if is_stuck(subject, template):
        return _finding(subject, old_pods(subject), held_by, recreate="volume-in-use" in held_by)
    return Finding("", say("rollout.under_way", workload=subject.title, old=[pod.name for pod in old_pods(subject)]))


def on_own_disk(subject: Subject, holder: Pod) -> Finding | None:
    """The holder of a ReadWriteOnce disk is this workload's old pod, which is kept until the new one is ready."""
    stuck = holder in old_pods(subject) and is_stuck(subject, subject.template)
    return _finding(subject, [holder], ["volume-in-use"], recreate=True) if stuck else None


def _finding(subject: Subject, old: list[Pod], held_by: Sequence[str], recreate: bool) -> Finding:
    edits: tuple[Edit, ...]
    unavailable = _unavailable(subject) + 1
    if recreate:
        edits = (Edit("strategy", "Recreate", ("type",)), Edit("strategy", None, ("rollingUpdate",)))
    else:
        edits = (
            Edit("strategy", unavailable, ("rollingUpdate", "maxUnavailable")),
            Edit("strategy", 0, ("rollingUpdate", "maxSurge")),
        )
    subject.decide("rollout", old=len(old))
    phrase = say(
        "rollout.deadlock",
        workload=subject.title,
        old=[pod.name for pod in old],
        held_by=list(held_by),
        recreate=recreate,
        unavailable=unavailable,
        desired=subject.workload.desired,
        daemon=subject.workload.kind == "DaemonSet",
    )
    source = subject.keys.beside("strategy", "affinity")
    return Finding("rollout-deadlock", phrase, 1, source, edits, ("strategy",))


def stale(subject: Subject, pods: list[Pod]) -> Finding:
    paused = bool(subject.workload.resource.spec.get("paused"))
    facts: dict[str, object] = {"workload": subject.title, "namespace": subject.namespace, "paused": paused}
    facts["kind"] = subject.workload.kind
    facts["partitioned"] = [pod.name for pod in subject.workload.below_partition(pods)]
    return Finding("stale-revision", say("rollout.stale", pods=[pod.name for pod in pods], **facts))
