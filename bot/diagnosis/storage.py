"""The chain from a pod to its claim, class, provisioner and volume."""

from collections.abc import Iterable, Sequence

from bot.diagnosis import names, provisioning, replicas
from bot.diagnosis.case import Subject
from bot.diagnosis.keys import is_within
from bot.diagnosis.workloads import CONTROLLERS
from bot.model import quantity
from bot.model.diagnosis import Edit, Finding, say
from bot.model.objects import Pod, Resource
from bot.model.raw import dig
from bot.model.snapshot import Snapshot
from bot.scheduler import claims

PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
CLAIM_CODES = {
    "pvc-missing",
    "storage-class-missing",
    "no-default-storage-class",
    "no-matching-volume",
    "provisioner-absent",
    "provisioning-failed",
    "immutable-field",
}


def findings(subject: Subject, pods: Sequence[Pod], snapshot: Snapshot) -> list[Finding]:
    """One finding for each kind of fault, however many replicas' claims have it."""
    absent = [_absent(subject, name) for pod in pods for name in claims.missing_claims(pod, snapshot)]
    return absent[:1] + of_claims(subject, (claim for pod in pods for claim in claims.claims_of(pod, snapshot)))


def of_claims(subject: Subject, found: Iterable[Resource]) -> list[Finding]:
    distinct: dict[tuple[str, str], Finding] = {}
    every = list(found)
    for claim in every:
        same_class = (c for c in every if claims.class_name(c) == claims.class_name(claim))
        alike = list(dict.fromkeys(c.name for c in same_class if c.uid and not claims.volume_name(c)))
        if finding := _of_claim(subject, claim, alike):
            finding = (_outdated(subject, claim, alike) if finding.code and claim.name in alike else None) or finding
            distinct.setdefault((finding.phrase.key, claims.class_name(claim)), finding)
    return list(distinct.values())


def _absent(subject: Subject, name: str) -> Finding:
    source = subject.keys.line_naming(name, "claim", "pvc")
    meant = names.meant(name, (claim.name for claim in subject.snapshot.all(claims.CLAIM, subject.namespace)))
    operator = subject.workload.kind if subject.workload.kind not in (*CONTROLLERS, "Pod") else ""
    operator = operator or (subject.workload.resource.owner.kind if subject.workload.resource.owner else "")
    fixable = meant is not None and source is not None
    phrase = say(
        "storage.absent", claim=name, namespace=subject.namespace, meant=meant, fixable=fixable, operator=operator
    )
    return names.corrected(
        Finding("pvc-missing", phrase, 2, source, fields=("claims",)), name, meant if fixable else None
    )


def _of_claim(subject: Subject, claim: Resource, alike: list[str]) -> Finding | None:
    snapshot, name = subject.snapshot, claims.class_name(claim)
    if claim.deleting is not None:
        users = [p.name for p in snapshot.pods_in(claim.namespace) if claim.name in p.claims and p.node]
        return Finding("pvc-missing", say("storage.terminating", claim=claim.name, users=users))
    wanted = claims.volume_name(claim)
    if claim.status.get("phase") == "Lost" or (wanted and snapshot.lacks(claims.VOLUME, wanted)):
        return Finding("no-matching-volume", say("storage.lost", claim=claim.name, volume=wanted))
    if claims.is_bound(claim):
        return None
    storage_class = claims.class_of(claim, snapshot)
    subject.decide(
        "claim",
        claim=claim.name,
        name=name,
        exists=storage_class is not None,
        known=snapshot.knows(claims.CLASS),
        waits=claims.waits_for_consumer(claim, snapshot),
        chosen=claim.annotations.get(claims.SELECTED_NODE),
    )
    by_hand = (volume for volume in snapshot.all(claims.VOLUME) if PROVISIONED_BY not in volume.annotations)
    static = bool(wanted) or any(claims.class_name(volume) == name for volume in by_hand)
    if storage_class is None:
        if claim.spec.get("storageClassName") == "" or wanted or (static and name and snapshot.knows(claims.CLASS)):
            return no_volume(subject, claim, snapshot) if snapshot.knows(claims.VOLUME) else None
        if not snapshot.knows(claims.CLASS):
            return provisioning.failure(subject, claim)
        return _class_missing(subject, claim, alike) if name else _no_default(subject, claim, alike)
    if claims.waits_for_consumer(claim, snapshot) and claims.SELECTED_NODE not in claim.annotations and not wanted:
        provisioning.note_if_absent(subject, storage_class)
        # A provisioner that fails hands the claim back, so a fresh failure counts without a chosen node.
        return provisioning.failure(subject, claim, provisioning.PATIENCE_SECONDS * 2)
    if wanted or storage_class.spec.get("provisioner") == claims.NO_PROVISIONER:
        return no_volume(subject, claim, snapshot)
    return provisioning.failure(subject, claim) or provisioning.unanswered(subject, claim, storage_class)


def _recreating(subject: Subject, alike: list[str]) -> dict[str, object]:
    stateful = subject.workload.kind == "StatefulSet" and bool(subject.workload.resource.uid)
    pods = [pod.name for pod in subject.unscheduled if set(pod.claims) & set(alike)]
    return {
        "claims": alike,
        "stateful": subject.workload.resource.name if stateful else "",
        "pods": pods,
        "namespace": subject.namespace,
    }


def _outdated(subject: Subject, claim: Resource, alike: list[str]) -> Finding | None:
    """The release already asks for another class or a smaller size, but a claim can be edited to neither."""
    blueprints = [b for b in (subject.drawn, subject.live_template) if b]
    for raw in (raw for blueprint in blueprints for raw in blueprint.claim_templates + blueprint.claims):
        stem, right = str(dig(raw, "metadata", "name")), dig(raw, "spec", "storageClassName")
        if not (claim.name == stem or claim.name.startswith(f"{stem}-{subject.workload.resource.name}-")):
            continue
        size = dig(raw, "spec", "resources", "requests", "storage")
        if right and right != claims.class_name(claim) and subject.snapshot.get(claims.CLASS, right):
            field, was, source = "class", claims.class_name(claim), subject.keys.line_naming(right, "class")
        elif size and quantity.parse(size) < claims.size(claim):
            field, was, right = "size", quantity.show("storage", claims.size(claim)), size
            source = subject.keys.line_naming(size, "size")
        else:
            continue
        facts = _recreating(subject, alike)
        if any(is_within(raw.get("spec"), live.get("spec")) for live in subject.live_template.claim_templates):
            facts["stateful"] = ""
        phrase = say("storage.immutable", claim=claim.name, field=field, name=was, right=right, **facts)
        return Finding("immutable-field", phrase, 2, source)
    return None


def _class_missing(subject: Subject, claim: Resource, alike: list[str]) -> Finding:
    name, release = claims.class_name(claim), subject.case.release
    present = sorted(storage_class.name for storage_class in subject.snapshot.all(claims.CLASS))
    in_repo = bool(release and release.storage_classes and name in release.storage_classes)
    meant = None if in_repo else names.completed(name, present)
    facts = _recreating(subject, alike) | {"claim": claim.name, "name": name, "present": present, "meant": meant}
    phrase = say("storage.class_missing", in_repo=in_repo, **facts)
    source = subject.keys.line_naming(name, "class")
    if meant:
        return Finding(
            "storage-class-missing", phrase, 1, source, (Edit("storageClass", meant, old=name),), shared=name
        )
    return Finding("storage-class-missing", phrase, 2 if in_repo else 3, source, shared=name)


def _no_default(subject: Subject, claim: Resource, alike: list[str]) -> Finding:
    present = sorted(storage_class.name for storage_class in subject.snapshot.all(claims.CLASS))
    default = replicas.default_class(subject.snapshot)
    phrase = say(
        "storage.no_default", claim=claim.name, present=present, default=default, **_recreating(subject, alike)
    )
    source = subject.keys.at(subject.keys.holding(lambda path, _: "persistence" in path))
    return Finding("no-default-storage-class", phrase, 2, source, shared="cluster")


def no_volume(subject: Subject, claim: Resource, snapshot: Snapshot) -> Finding:
    name, wanted = claims.class_name(claim), claims.volume_name(claim)
    if claim.uid and not wanted and (outdated := _outdated(subject, claim, [claim.name])):
        return outdated
    volumes = [v for v in snapshot.all(claims.VOLUME) if (v.name == wanted if wanted else claims.class_name(v) == name)]
    why = [(v.name, quantity.show("storage", claims.size(v)), claims.mismatch(v, claim) or "node") for v in volumes]
    why.sort(key=lambda entry: entry[2] == "taken")
    size = quantity.show("storage", claims.size(claim))
    phrase = say(
        "storage.no_volume",
        claim=claim.name,
        name=name,
        size=size,
        volumes=why,
        modes=claim.spec.get("accessModes") or [],
    )
    return Finding("no-matching-volume", phrase, 2, subject.keys.line_naming(name, "class"))


def in_use(volume: str, holder: Pod) -> Finding:
    leaving = holder.deleting is not None
    return Finding(
        "volume-in-use", say("storage.in_use", claim=volume, holder=holder.key, node=holder.node, leaving=leaving)
    )


def waiting_for_their_pod(subject: Subject) -> list[str]:
    return [
        claim.name
        for claim in subject.claims
        if not claims.volume_name(claim)
        and claims.waits_for_consumer(claim, subject.snapshot)
        and claims.SELECTED_NODE not in claim.annotations
    ]


def is_being_provisioned(pod: Pod, snapshot: Snapshot) -> bool:
    """The scheduler has chosen a node and waits for the volume; meanwhile the pod has no PodScheduled condition."""
    found = claims.claims_of(pod, snapshot)
    return any(claims.SELECTED_NODE in claim.annotations and not claims.is_bound(claim) for claim in found)
