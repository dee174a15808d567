"""Pods that have a node and have not started."""

import re

from bot.diagnosis import kubelet, references, rollout, storage, units
from bot.diagnosis.case import Subject
from bot.diagnosis.keys import Keys
from bot.diagnosis.kubelet import Symptom
from bot.model.diagnosis import Finding, say
from bot.model.objects import Pod
from bot.model.release import Location
from bot.model.snapshot import Snapshot
from bot.scheduler import claims

MOST_PODS = 50
_NODE_WIDE = ("sandbox", "volume-attach", "image-pull", "kubelet-silent")
_NO_SUCH_IMAGE = re.compile(r"not ?found|manifest unknown|InvalidImageName|invalid reference", re.I)


def findings(subject: Subject, pods: list[Pod]) -> list[Finding]:
    distinct: dict[tuple[str, str], tuple[Pod, Symptom]] = {}
    for pod in pods[:MOST_PODS]:
        first = kubelet.symptom(pod, subject.snapshot)
        more = kubelet.other_absences(pod, subject.snapshot) if first.code.endswith("-missing") else []
        for seen in (first, *more):
            distinct.setdefault((seen.code, references.name_in(seen.said)), (pod, seen))
    codes = dict.fromkeys(code for code, _ in distinct)
    subject.decide("startup", pods=len(pods), codes=[code for code in codes if code])
    # A memory limit of a few bytes fails as a full disk or a runtime error.
    may_be_memory = codes.keys() & {"", "sandbox", "volume-attach", "init-container", "container-config"}
    if may_be_memory and (typos := units.findings(subject)):
        return typos
    found = [_finding(subject, pod, seen) for pod, seen in distinct.values()]
    return [finding for finding in found if finding.code] or found


def _finding(subject: Subject, pod: Pod, seen: Symptom) -> Finding:
    snapshot, code = subject.snapshot, seen.code
    if code in ("secret-missing", "configmap-missing"):
        return references.finding(subject, code, seen.said)
    if code in ("volume-attach", "kubelet-silent", "") and (shared := _shared_disk(subject, pod)):
        return shared
    gone, info = bool(_NO_SUCH_IMAGE.search(seen.said)), snapshot.nodes.get(pod.node)
    alike = [] if code == "image-pull" and gone else _fellow_sufferers(pod, seen, snapshot)
    phrase = say(
        f"startup.{code.replace('-', '_') or 'starting'}",
        pod=pod.name,
        namespace=pod.namespace,
        node=pod.node,
        what=seen.what,
        said=seen.said,
        alike=alike,
        age=subject.case.age(pod.scheduled or pod.created),
        gone=gone,
        has_claims=bool(pod.claims),
        lease=kubelet.lease(pod.node, snapshot),
        events_read=snapshot.knows("Event"),
        pods=len(info.pods) if info else 0,
        down=bool(info and info.node.is_down),
        exists=info is not None,
    )
    if code == "image-pull" and not alike:
        return Finding(code, phrase, 2, _image_source(subject.keys, seen.what), fields=("images",), shared=seen.what)
    if code == "init-container":
        return Finding(code, phrase, 2, subject.keys.line_naming(seen.what, "init"), fields=("images",))
    return Finding(code, phrase, shared=pod.node)


def _fellow_sufferers(pod: Pod, seen: Symptom, snapshot: Snapshot) -> list[str]:
    """Other workloads' pods that fail likewise on this node, which puts the fault there. One bad image does not."""
    if seen.code not in _NODE_WIDE:
        return []
    others = {
        p.key: kubelet.symptom(p, snapshot) for p in snapshot.pending if p.node == pod.node and p.owner != pod.owner
    }
    return [
        key
        for key, theirs in others.items()
        if theirs.code == seen.code and (seen.code != "image-pull" or theirs.what != seen.what)
    ]


def _image_source(keys: Keys, image: str) -> Location | None:
    repository, _, tag = image.rpartition(":")
    return keys.at(
        keys.naming(image, "image")
        or keys.naming(tag, "tag", "version")
        or keys.holding(lambda p, v: "image" in str(p).lower() and len(str(v)) > 3 and repository.endswith(str(v)))
    )


def _shared_disk(subject: Subject, pod: Pod) -> Finding | None:
    elsewhere = [
        p for p in subject.snapshot.pods_in(pod.namespace) if p.phase == "Running" and p.node not in ("", pod.node)
    ]
    for claim in claims.claims_of(pod, subject.snapshot):
        holder = next((other for other in elsewhere if claim.name in other.claims), None)
        if holder and not {"ReadWriteMany", "ReadOnlyMany"} & set(claim.spec.get("accessModes") or ()):
            return rollout.on_own_disk(subject, holder) or storage.in_use(claim.name, holder)
    return None
