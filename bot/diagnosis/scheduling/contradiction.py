"""Holds the model to the scheduler's own message. A custom profile, an extender or a newer release shows here."""

import re

from bot.diagnosis.capacity import devices
from bot.inventory import gangs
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
    "NodeVolumeLimits": r"max volume count|CSI driver is not installed",
    "DynamicResources": devices.BLAMED,
    "NodeDeclaredFeatures": r"required features",
}
_NOT_MODELLED = r"allocate devices|plugin\(s\) \[?VolumeBinding"
_TAIL = re.compile(r"\.? (?:no new claims to deallocate|preemption:|still not schedulable).*|\. not found$", re.S)


def said(pod: Pod) -> str:
    scheduled = pod.condition("PodScheduled")
    return _TAIL.sub("", scheduled.message) if scheduled and not scheduled.true else ""


def unexplained(filters: Filters) -> list[str]:
    """The scheduler's reasons for which the model rejects no node."""
    pod, snapshot = filters.pod, filters.snapshot
    if gangs.of(pod, snapshot):  # the scheduler judges a member with the others already placed
        return []
    modelled = {rejection.plugin for group in filters.everywhere for rejection in group.rejections}
    if filters.devices and filters.devices.doubt(snapshot.index.allowed(pod.spec)):
        modelled.add("DynamicResources")
    match = re.match(r"0/(\d+) nodes are available: (.*)", said(pod), re.S)
    if not match:
        scheduled = pod.condition("PodScheduled")
        broke = scheduled and scheduled.reason == "SchedulerError" and "VolumeBinding" not in said(pod)
        return [said(pod)] if broke and not ("DynamicResources" in modelled and "DynamicResources" in said(pod)) else []
    current = int(match[1]) == len(snapshot.nodes)  # else the message is about a cluster that has changed since
    found = []
    for clause in re.split(r", (?=\d+ )", match[2].rstrip(". ")):
        reason = re.sub(r"^\d+ ", "", clause)
        plugins = {plugin for plugin, pattern in _PLUGINS.items() if re.search(pattern, reason, re.I)}
        if not re.search(_NOT_MODELLED, reason, re.I) and (not plugins or (current and not plugins & modelled)):
            found.append(clause)
    return found
