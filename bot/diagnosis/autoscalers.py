"""What cluster-autoscaler or Karpenter is doing about a pool that has no room. Status comes before event text."""

from collections.abc import Sequence

from bot.diagnosis import cluster_autoscaler, empty_pools, karpenter
from bot.diagnosis.case import Subject
from bot.model.diagnosis import Finding
from bot.model.objects import Event, Pod

MOST_PODS = 20  # whose events are read: replicas get the same ones


def _events(subject: Subject) -> list[Event]:
    found = (event for pod in subject.unscheduled[:MOST_PODS] for event in subject.snapshot.events_of(pod))
    return sorted(found, key=lambda event: -event.at)


def finding(subject: Subject, pods: Sequence[Pod], nodes: Sequence[str], more: int) -> Finding | None:
    """`more` is the number of nodes that would let every pod fit, or 0 when that is not known."""
    if pods[0].is_daemon:  # neither adds a node for a DaemonSet's pod
        return None
    events = _events(subject)
    found = karpenter.finding(subject, pods, nodes, events, more)
    found = found or cluster_autoscaler.finding(subject, pods[0], nodes, events, more)
    subject.decide("autoscaler", code=found.code if found else "")
    return found


def can_grow(subject: Subject, pod: Pod, nodes: Sequence[str]) -> bool:
    groups = cluster_autoscaler.groups_of(subject, pod, nodes)
    return any(group.target < group.maximum for group in groups) or karpenter.pool_of(subject, pod, nodes) is not None


def was_requested(subject: Subject) -> bool:
    """Whether an autoscaler has asked for a node on behalf of one of these pods."""
    return any(event.reason in empty_pools.NODE_REQUESTED for event in _events(subject))
