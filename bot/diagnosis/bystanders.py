"""What a fix would do to the release's other workloads, where the same values reach them."""

from bot.diagnosis import intent, replicas, simulation
from bot.diagnosis.blueprint import Blueprint
from bot.diagnosis.case import Subject, rendered_blueprint
from bot.diagnosis.workloads import pinned_node
from bot.model.diagnosis import Edit, Phrase, say
from bot.model.release import Rendering


def harm(subject: Subject, after: Blueprint, rendering: Rendering | None) -> Phrase | None:
    """Only of those that run whole now: one with Pending pods gets a diagnosis of its own."""
    for workload in subject.case.workloads:
        if workload.resource.title == subject.title or workload.pending or not workload.placed:
            continue
        other = Subject(subject.case, workload)
        template = _rendered(other, rendering) if rendering else _by_shared_keys(other, subject, after)
        if template != other.template and (found := _harm(other, template)):
            return found
    return None


def _rendered(other: Subject, rendering: Rendering) -> Blueprint:
    drawn = rendered_blueprint(rendering, other.workload.resource)
    return other.template.carrying(other.drawn, drawn) if other.drawn and drawn else other.template


def _by_shared_keys(other: Subject, subject: Subject, after: Blueprint) -> Blueprint:
    """Without a render: a field that is equal in both workloads, and seems to come from one key."""
    return other.template.edited(
        Edit(field, after.field(field))
        for field in ("nodeSelector", "tolerations", "affinity")
        if other.template.field(field) == subject.template.field(field) != after.field(field)
        and other.keys.path(field) == subject.keys.path(field)
    )


def _harm(other: Subject, template: Blueprint) -> Phrase | None:
    workload = other.workload
    own = replicas.model(other, template)
    promised = [pod for pod in other.case.promised if pod.owner != own.owner]
    wanted = replicas.every(other, template, other.snapshot.changed(remove=workload.pods, add=promised))
    if workload.kind == "DaemonSet":
        lost = sorted({pod.node for pod in workload.placed} - set(map(pinned_node, wanted.pods)))
        return say("proof.shrinks", workload=other.title, nodes=lost) if lost else None
    fits = simulation.place(wanted.pods, wanted.snapshot, intent.selected(other, own.spec)).complete
    return None if fits else say("proof.displaces", workload=other.title)
