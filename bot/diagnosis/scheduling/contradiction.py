"""Holds the model to the scheduler's own message. A custom profile, an extender or a newer release shows here."""

import re

from bot.model.objects import Pod
from bot.scheduler.filters import Filters

_PLUGINS = {
    "NodeUnschedulable": r"were unschedulable",
    "NodeName": r"requested node name",
    "TaintToleration": r"taint",
    "VolumeBinding": r"volume node affinity|persistent ?volume|enough free storage|ephemeral volume|non-existent",
    "NodeAffinity": r"Pod's node affinity|match node selector|\[?NodeAffinity|by the prefilter|terms conflict",
    "NodePorts": r"free ports",
    "NodeResourcesFit": r"^Insufficient \S+$|Too many pods",
    "PodTopologySpread": r"topology spread",
    "InterPodAffinity": r"pods? (anti-)?affinity",
    "VolumeZone": r"volume zone",
    "VolumeRestrictions": r"no available disk|ReadWriteOncePod",
    "NodeVolumeLimits": r"max volume count",
}
_NOT_MODELLED = r"cannot allocate all claims|resourceclaim|plugin\(s\) \[?VolumeBinding"
_TAIL = re.compile(r"\.? (?:no new claims to deallocate|preemption:|not found$|still not schedulable).*", re.S)


def said(pod: Pod) -> str:
    scheduled = pod.condition("PodScheduled")
    return _TAIL.sub("", scheduled.message) if scheduled and not scheduled.true else ""


def unexplained(filters: Filters) -> list[str]:
    """The scheduler's reasons for which the model rejects no node."""
    pod, snapshot = filters.pod, filters.snapshot
    match = re.match(r"0/(\d+) nodes are available: (.*)", said(pod), re.S)
    if not match:
        scheduled = pod.condition("PodScheduled")
        broke = scheduled and scheduled.reason == "SchedulerError" and "VolumeBinding" not in said(pod)
        return [said(pod)] if broke else []
    current = int(match[1]) == len(snapshot.nodes)  # else the message is about a cluster that has changed since
    modelled = {rejection.plugin for group in filters.everywhere for rejection in group.rejections}
    found = []
    for clause in re.split(r", (?=\d+ )", match[2].rstrip(". ")):
        reason = re.sub(r"^\d+ ", "", clause)
        plugins = {plugin for plugin, pattern in _PLUGINS.items() if re.search(pattern, reason, re.I)}
        if not re.search(_NOT_MODELLED, reason, re.I) and (not plugins or (current and not plugins & modelled)):
            found.append(clause)
    return found
