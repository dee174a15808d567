"""Why unscheduled pods fit nowhere: first the selector, then the fences, then whatever is left on the pool.

Each stage judges the pods as the earlier stages' edits would make them, so that a second blocker shows at once.
"""

from collections.abc import Callable, Sequence
from functools import partial

from bot.diagnosis import (
    autoscalers,
    capacity,
    intent,
    karpenter,
    neighbours,
    nodes,
    replicas,
    rollout,
    simulation,
    spread,
    storage,
    taints,
    units,
    volumes,
)
from bot.diagnosis.blockers import Blocked, by_code
from bot.diagnosis.blueprint import Blueprint
from bot.diagnosis.case import Subject
from bot.diagnosis.replicas import Replicas
from bot.diagnosis.workloads import pinned_node
from bot.model.diagnosis import Finding
from bot.model.objects import ZONE
from bot.scheduler.judge import Judge, Verdicts

# A new node would help with these, so an autoscaler may have something to say.
_WANT_A_NODE = {
    "insufficient-resources",
    "too-many-pods",
    "pod-anti-affinity",
    "topology-spread",
    "host-port",
    "volume-zone",
    "volume-limit",
    "no-nodes",
    "request-too-large",
    "node-cordoned",
}
MOST_DAEMON_NODES = 20
Make = Callable[[Blueprint], Replicas]


def edited(subject: Subject, findings: Sequence[Finding]) -> Blueprint:
    edits = [edit for finding in findings for edit in finding.edits]
    return subject.template.edited(edits) if edits else subject.template


def findings(subject: Subject, make: Make, earlier: Sequence[Finding] = ()) -> list[Finding]:
    """`make` gives the replicas that need a node under some template; `earlier` are findings with edits to assume."""
    found = units.findings(subject)
    pods = make(edited(subject, [*earlier, *found])).pods
    if not pods:
        return found + (for_idle_daemons(subject) if subject.workload.kind == "DaemonSet" else [])
    aim = intent.aim(subject, pods[0])
    found += aim.findings
    if pinned_node(pods[0]):
        subject.nodes = [name for pod in pods if (name := pinned_node(pod)) in subject.snapshot.nodes and name]
    elif not aim.nodes:
        found += taints.for_class_without_nodes(subject, aim)
        wants_a_node = any(finding.code == "no-nodes" for finding in found)
        return _with_autoscaler(subject, found, make(subject.template), 0) if wants_a_node else found
    else:
        fenced, subject.nodes = taints.findings(subject, make(edited(subject, [*earlier, *found])).pods[0], aim)
        found += fenced
    if not subject.nodes:
        return found
    template = edited(subject, [*earlier, *found])
    return found + _during_a_rollout(subject, template, make(template), settled=not found)


def of_unscheduled(subject: Subject) -> list[Finding]:
    """The storage chain and the filters, for the replicas that have no node."""
    make = partial(replicas.missing, subject)
    live = subject.template is subject.live_template
    wanted = Replicas(subject.unscheduled, subject.snapshot) if live else make(subject.template)
    found = storage.findings(subject, wanted.pods, wanted.snapshot)
    return found + findings(subject, make, found)


def replacing(subject: Subject, template: Blueprint) -> Replicas:
    """Every replica, with the present pods gone."""
    workload = subject.workload
    return replicas.every(subject, template, subject.snapshot.changed(remove=workload.pods + workload.leaving))


def _during_a_rollout(subject: Subject, template: Blueprint, wanted: Replicas, settled: bool) -> list[Finding]:
    """The previous revision's pods will go, so they are no lasting blocker: either the strategy stops them or not."""
    left = simulation.place(wanted.pods, wanted.snapshot, subject.nodes).left if rollout.old_pods(subject) else ()
    if not left:
        return _on_the_pool(subject, wanted, settled)
    own = pinned_node(left[0])
    held_by, by_rule = rollout.in_the_way(subject, left[0], wanted.snapshot, [own] if own else subject.nodes)
    if not held_by or capacity.preemption(subject, left[0]):
        return _on_the_pool(subject, wanted, settled)
    lasting = [] if own else _on_the_pool(subject, replacing(subject, template), settled)
    waiting = rollout.finding(subject, template, held_by)
    if waiting.code:  # when only room is short, the nodes that the rest need end the deadlock too
        return [waiting, *lasting] if by_rule or not lasting else lasting
    return [waiting] if settled and not lasting else lasting


def for_idle_daemons(subject: Subject) -> list[Finding]:
    """A DaemonSet makes no pod for a node that it does not select or tolerate. One that is meant for hardware
    which this cluster lacks is idle by design, so only a slip that has a fix is a fault."""
    pod = replicas.model(subject, subject.template)
    if not intent.selects_a_pool(pod.spec):
        return []
    aim = intent.aim(subject, pod)
    fenced, subject.nodes = taints.findings(subject, replicas.model(subject, edited(subject, aim.findings)), aim)
    found = aim.findings + fenced
    if not found or any(finding.layer != 1 for finding in found):
        return []
    return found + once_edited(subject, found)


def once_edited(subject: Subject, found: Sequence[Finding]) -> list[Finding]:
    """What would still block the replicas on the pool, with these findings' edits made."""
    return _on_the_pool(subject, replacing(subject, edited(subject, found)), settled=False)


def _on_the_pool(subject: Subject, wanted: Replicas, settled: bool) -> list[Finding]:
    """`settled` says that these are the pods as they are, so that what the cluster says of them applies."""
    outcome = simulation.place(wanted.pods, wanted.snapshot, subject.nodes)
    subject.decide("filters", pool=subject.pools.title(subject.nodes), fit=len(outcome.placed), wanted=len(wanted.pods))
    if outcome.complete:
        return []
    snapshot = simulation.settled(simulation.assume_provisioned(wanted.pods, wanted.snapshot), outcome.placed)
    if pinned_node(outcome.left[0]):
        each = (
            Blocked(subject, (pod,), 0, snapshot, [pinned_node(pod) or ""]) for pod in outcome.left[:MOST_DAEMON_NODES]
        )
        distinct = {finding.code: finding for blocked in reversed(list(each)) for finding in _explain(blocked)[0]}
        return list(distinct.values())
    if not settled and (victims := capacity.would_preempt(subject, outcome.left, snapshot)):
        return [victims]
    found, more = _explain(Blocked(subject, outcome.left, len(outcome.placed), snapshot, subject.nodes))
    wants_a_node = settled and any(finding.code in _WANT_A_NODE for finding in found)
    return _with_autoscaler(subject, found, wanted, more) if wants_a_node else found


def _with_autoscaler(subject: Subject, found: list[Finding], wanted: Replicas, more: int) -> list[Finding]:
    scaling = autoscalers.finding(subject, wanted.pods, subject.nodes, more)
    codes = {finding.code for finding in found}
    if scaling is None:
        return found
    if scaling.code == "scale-up-not-triggered":
        # When no node of the pool's shape would help, that is only the autoscaler agreeing.
        return [scaling, *found] if more or "no-nodes" in codes else found
    if "request-too-large" in codes:
        # A pool that picks a node's size for each pod is not bound by the nodes that it has now.
        sizes_itself = karpenter.pool_of(subject, wanted.pods[0], subject.nodes) is not None
        if not (sizes_itself or autoscalers.was_requested(subject)):
            return found
        return [scaling, *(finding for finding in found if finding.code != "request-too-large")]
    return [scaling, *found] if more or "no-nodes" in codes or autoscalers.was_requested(subject) else found


def _explain(blocked: Blocked) -> tuple[list[Finding], int]:
    """The findings, and how many more nodes would let every replica fit (0 when none would)."""
    subject = blocked.subject
    held = by_code(Judge(blocked.pod, blocked.snapshot).verdicts(blocked.nodes), blocked.snapshot, subject.pools)
    if not held:
        return [], 0
    if preempting := capacity.preemption(subject, blocked.pod):
        return [preempting], 0
    found = []
    if bug := spread.bug_blocks(blocked):
        if bug[1]:
            return [bug[0]], 0
        found.append(bug[0])
    growth = simulation.Growth({}, len(blocked.pods))
    if not blocked.pod.is_daemon:
        growth = simulation.grow(blocked.pods, blocked.snapshot, blocked.nodes, _zones_wanted(blocked, held))
    for code in sorted(held, key=_rank):
        found += _findings_of(code, blocked, held[code], growth, len(held) == 1)
    return found, 0 if growth.left and not growth.capped else growth.nodes


def _zones_wanted(blocked: Blocked, held: dict[str, Verdicts]) -> list[str]:
    """Zones without the pool, where a spread constraint or a volume wants a node."""
    zones = {info.node.zone for info in blocked.snapshot.nodes.values()}
    by_spread = any(constraint.topology_key == ZONE for constraint in blocked.pod.spec.spread)
    by_zone = any(term.topology_key == ZONE for term in blocked.pod.spec.anti_affinity)
    wanted = set(spread.empty_domains(blocked, held.get("topology-spread", {}))) if by_spread else set()
    wanted |= set(volumes.places(held.get("volume-zone", {}), zones_only=True))
    return sorted((wanted | (zones if by_zone else set())) - {""})


def _rank(code: str) -> int:
    """A node that has gone wrong comes before the rule that its loss brought into play."""
    if code in nodes.PHRASES:
        return 0
    return 2 if code in ("volume-zone", "topology-spread", "pod-anti-affinity") else 1


def _findings_of(code: str, blocked: Blocked, held: Verdicts, growth: simulation.Growth, alone: bool) -> list[Finding]:
    match code:
        case "insufficient-resources":
            return capacity.too_large(blocked) or [capacity.full(blocked, held, growth)]
        case "too-many-pods":
            return [capacity.pod_limit(blocked, held, growth)]
        case "host-port":
            return [neighbours.host_port(blocked, held, growth)]
        case "pod-anti-affinity":
            return [neighbours.anti_affinity(blocked, held, growth)]
        case "pod-affinity":
            return [neighbours.affinity(blocked, held)]
        case "topology-spread":
            return [spread.finding(blocked, held, growth, alone)]
        case "node-selector":  # only while an unreadable key keeps the selector's edit out of the pods
            return []
        case _ if code in nodes.PHRASES:
            return [nodes.finding(code, blocked, held)]
    return [volumes.finding(code, blocked, held, growth)]


def own_pool(subject: Subject) -> list[str]:
    spec = replicas.model(subject, subject.template).spec
    return intent.admitting(subject, spec, intent.selected(subject, spec))
