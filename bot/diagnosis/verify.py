"""A fix as a change of the values, rendered by the chart and then placed on the intended pool."""

from collections.abc import Sequence

from msgspec import Struct

from bot.diagnosis import bystanders, foreseen, quotas, replicas, simulation
from bot.diagnosis.blueprint import Blueprint
from bot.diagnosis.case import Subject, rendered_blueprint
from bot.diagnosis.keys import is_within
from bot.diagnosis.workloads import may_stop, pinned_node
from bot.errors import InputError
from bot.model.diagnosis import Finding, Phrase, say
from bot.model.raw import dig
from bot.model.release import FileEdit
from bot.scheduler.judge import Placement

MOST_ROLLOUT_STEPS = 20  # arbitrary: a rollout that gets this far is taken to finish


class Proof(Struct, frozen=True):
    verified: bool
    phrase: Phrase
    rendered: bool = False
    effective: bool = True  # False when the chart turns out not to carry the change into the pods


def place_all(subject: Subject, template: Blueprint, nodes: Sequence[str], count: int | None = None) -> Placement:
    """A changed template replaces every pod, so all the replicas are placed, with the present ones gone."""
    workload = subject.workload
    wanted = replicas.every(
        subject,
        template,
        subject.snapshot.changed(remove=workload.pods + workload.leaving, add=subject.case.promised),
        count,
    )
    pods = wanted.pods
    if workload.kind == "DaemonSet" and subject.unscheduled:
        pods = [pod for pod in pods if pinned_node(pod) in nodes] or pods
    return simulation.place(pods, wanted.snapshot, nodes)


def can_roll_out(subject: Subject, template: Blueprint, nodes: Sequence[str]) -> bool:
    """Plays a Deployment's rollout: old pods stop only as far as the strategy allows, and new ones need room."""
    workload = subject.workload
    old = [pod for pod in workload.placed if pod.ready]
    if not old or workload.kind != "Deployment":
        return True
    must_serve = workload.desired - may_stop(workload.kind, template.strategy, workload.desired)
    going = [pod for pod in workload.pods + workload.leaving if pod not in old]
    wanted = replicas.every(subject, template, subject.snapshot.changed(remove=going))
    left, snapshot = tuple(wanted.pods), wanted.snapshot
    for _ in range(MOST_ROLLOUT_STEPS):
        keep = max(0, must_serve - (len(wanted.pods) - len(left)))
        snapshot, old = snapshot.changed(remove=old[keep:]), old[:keep]
        if not old:
            break  # whether the rest fit is for the placing of all to say
        step = simulation.place(left, snapshot, nodes)
        if not step.placed:
            return False
        left, snapshot = step.left, simulation.settled(snapshot, step.placed)
    return True


def _took_effect(expected: Blueprint, got: Blueprint, findings: Sequence[Finding]) -> bool:
    for edit in (edit for finding in findings for edit in finding.edits):
        if edit.field == "storageClass":
            seen = any(dig(c, "spec", "storageClassName") == edit.value for c in got.claims + got.claim_templates)
        elif edit.field == "name":
            seen = edit.value in str(got) or edit.old not in str(got.spec)
        elif edit.field == "nodeSelector":
            seen = (got.field(edit.field) or {}) == expected.field(edit.field)
        else:
            seen = edit.value is None or is_within(edit.value, dig(got.field(edit.field), *edit.below))
        if not seen:
            return False
    return True


def prove(subject: Subject, findings: Sequence[Finding], changes: Sequence[FileEdit], others: bool) -> Proof:
    """`others` says that some cause has no edit, so that the change cannot be enough by itself."""
    case = subject.case
    after = subject.template.edited(edit for finding in findings for edit in finding.edits)
    rendering, rendered = None, False
    if case.render and subject.drawn:
        try:
            rendering = case.render(changes)
        except InputError as error:
            return Proof(False, say("proof.render_failed", error=error.cause))
        if rendering.schema_error:
            subject.doubt = say("proof.schema")
        drawn = rendered_blueprint(rendering, subject.workload.resource)
        got = subject.template.carrying(subject.drawn, drawn) if drawn else None
        if got is None or not _took_effect(after, got, findings):
            return Proof(False, say("proof.no_effect"), True, effective=False)
        after, rendered = got, True
    if not case.live:
        return Proof(False, say("proof.no_cluster"), rendered)
    if not all(finding.simulated for finding in findings):
        return Proof(False, say("proof.not_placement"), rendered)
    nodes = subject.nodes
    if not nodes:
        return Proof(False, say("proof.no_nodes"), rendered)
    outcome = place_all(subject, after, nodes)
    case.promised += outcome.placed
    facts = {
        "fit": len(outcome.placed),
        "wanted": len(outcome.placed) + len(outcome.left),
        "pool": subject.pools.title(nodes),
    }
    doubt = subject.doubt or _unread(subject, bool(outcome.placed and outcome.placed[0].claims))
    if others or not outcome.complete or not outcome.placed:
        doubt = (None if others else doubt) or say("proof.more_needed")
    elif subject.workload.desired > replicas.MOST:
        doubt = say("proof.too_many", most=replicas.MOST)
    elif refused := foreseen.refusal(subject, after):
        doubt = say("proof.refused", said=refused)
    elif not can_roll_out(subject, after, nodes):
        doubt = say("proof.no_surge")
    elif quotas.findings(subject, after):
        doubt = say("proof.over_quota")
    elif disk := _shared_disk(subject, after, outcome):
        doubt = disk
    elif held := subject.workload.below_partition(subject.workload.pending or subject.workload.pods):
        doubt = say("proof.partition", pods=[pod.name for pod in held])
    elif harm := bystanders.harm(subject, after, rendering):
        doubt = harm
    return Proof(doubt is None, say("proof.placed", rendered=rendered, doubt=doubt, **facts), rendered)


def _shared_disk(subject: Subject, template: Blueprint, outcome: Placement) -> Phrase | None:
    """The scheduler does not keep a ReadWriteOnce disk's users on one node; attaching it fails afterwards."""
    workload = subject.workload
    kept = [] if may_stop(workload.kind, template.strategy, workload.desired) else workload.placed
    for claim in subject.claims:
        nodes = {pod.node for pod in outcome.placed if claim.name in pod.claims}
        if claim.spec.get("accessModes") == ["ReadWriteOnce"] and nodes:
            if len(nodes) > 1:
                return say("proof.one_disk", claim=claim.name)
            if any(
                pod.phase == "Running" and claim.name in pod.claims and {pod.node} != set(subject.nodes) for pod in kept
            ):
                return say("proof.disk_held", claim=claim.name)
    return None


def _unread(subject: Subject, has_claims: bool) -> Phrase | None:
    needed = ("PersistentVolumeClaim", "PersistentVolume", "StorageClass") if has_claims else ()
    absent = [kind for kind in ("Pod", *needed) if not subject.snapshot.knows(kind)]
    return say("proof.unread", kinds=absent) if absent else None
