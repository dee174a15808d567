"""Which workloads and claims are a release's, by Helm's, Argo CD's and Flux's marks."""

from collections.abc import Callable, Collection, Iterable

from bot.diagnosis.workloads import CONTROLLERS, Workload, in_namespace, top_owner
from bot.model.objects import Owner, Pod, Resource
from bot.model.question import Question
from bot.model.raw import dig
from bot.model.release import Release
from bot.model.snapshot import Snapshot

_LABELS = ("app.kubernetes.io/instance", "release", "argocd.argoproj.io/instance", "helm.toolkit.fluxcd.io/name")
_WEAK_LABELS = ("app.kubernetes.io/name", "app", "k8s-app")


def release_marks(resource: Resource) -> set[str]:
    """The release or application names that an object claims to belong to."""
    tracking = resource.annotations.get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
    found = {resource.labels.get(key, "") for key in _LABELS}
    found |= {resource.annotations.get("meta.helm.sh/release-name", ""), tracking}
    found |= {str(dig(resource.spec, "template", "metadata", "labels", key) or "") for key in _LABELS[:2]}
    return {mark.rpartition("_")[2] for mark in found if mark}


def release_names(name: str, cluster: str, release: Release | None) -> set[str]:
    names = {name, f"{cluster}-{name}", f"{name}-{cluster}"}
    if release:
        names |= {release.helm_name, release.deployer.name if release.deployer else ""}
    return names - {""}


def find(snapshot: Snapshot, name: str, question: Question, release: Release | None) -> list[Workload]:
    names = release_names(name, question.cluster or "", release)
    rendered = release.rendering.workloads if release and release.rendering else ()
    made = {Owner(r.manifest.kind, r.manifest.name) for r in rendered}
    others = {sibling.name for sibling in release.siblings} - names if release else set()

    def marked(resource: Resource, _: list[Pod]) -> bool:
        parent = snapshot.get("CronJob", resource.owner.name, resource.namespace) if resource.owner else None
        marks = release_marks(resource) | (release_marks(parent) if parent else set())
        drawn = Owner(resource.kind, resource.name) in made or resource.owner in made
        return bool(marks & names) or (drawn and not marks & others)

    def alike(resource: Resource, pods: list[Pod]) -> bool:
        if release_marks(resource) & others:
            return False
        labelled = any(resource.labels.get(key) == name for key in _WEAK_LABELS)
        return labelled or resource.name == name or any(pod.name in (name, question.pod) for pod in pods)

    declared = {(release.namespace or "") if release else "", *(r.manifest.namespace for r in rendered)}
    for spaces in ({question.namespace or ""} - {""}, declared - {""}):
        for wanted in (marked, alike):
            if found := _search(snapshot, spaces, wanted):
                return found
    for wanted in (marked, alike):
        if found := _search(snapshot, _namespaces_with(snapshot, wanted), wanted):
            return found
    return []


def _search(snapshot: Snapshot, spaces: Iterable[str], wanted: Callable[[Resource, list[Pod]], bool]) -> list[Workload]:
    return [workload for space in sorted(spaces) for workload in in_namespace(snapshot, space, wanted)]


def _namespaces_with(snapshot: Snapshot, wanted: Callable[[Resource, list[Pod]], bool]) -> set[str]:
    spaces = {r.namespace for kind in CONTROLLERS[:-1] for r in snapshot.all(kind) if wanted(r, [])}
    for pod in snapshot.pending:
        owner = top_owner(pod, snapshot)
        if pod.namespace not in spaces and wanted(Resource(owner.kind, owner.name, labels=pod.labels), [pod]):
            spaces.add(pod.namespace)
    return spaces


def claims_of_release(snapshot: Snapshot, namespaces: Collection[str], names: set[str]) -> list[Resource]:
    found = (claim for space in namespaces for claim in snapshot.all("PersistentVolumeClaim", space))
    return [claim for claim in found if release_marks(claim) & names or claim.name in names]
