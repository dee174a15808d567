"""Which workloads and claims are a release's, by Helm's, Argo CD's and Flux's marks."""

from collections.abc import Callable, Collection, Iterable, Sequence

from bot.inventory.kinds.base import Workload
from bot.inventory.workloads import CONTROLLERS, in_namespace, top_owner
from bot.model.objects import Owner, Pod, Resource
from bot.model.question import Question
from bot.model.raw import dig
from bot.model.release import Release
from bot.model.snapshot import Snapshot

_LABELS = ("app.kubernetes.io/instance", "release", "argocd.argoproj.io/instance", "helm.toolkit.fluxcd.io/name")
_WEAK_LABELS = ("app.kubernetes.io/name", "app", "k8s-app")
# By cluster and kind, then namespace. A snapshot shares the objects of an unchanged namespace with the one before it.
_words: dict[tuple[str, str], dict[str, tuple[object, frozenset[str]]]] = {}


def tracked_by(live: Resource) -> tuple[str, str] | None:
    """The namespace, if given, and name of its Application. An id that names another object was copied from that."""
    application, _, rest = live.annotations.get("argocd.argoproj.io/tracking-id", "").partition(":")
    kind, _, place = rest.partition(":")
    if not application or kind.rpartition("/")[2] != live.kind or place.rpartition("/")[2] != live.name:
        return None
    namespace, _, name = application.rpartition("_")
    return namespace, name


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


def find(
    snapshot: Snapshot, question: Question, release: Release | None, declared: Sequence[Resource]
) -> list[Workload]:
    """`declared` are the workloads that the release renders."""
    name = question.release or question.typed_release or ""
    names = release_names(name, question.cluster or "", release)
    made = {Owner(resource.kind, resource.name) for resource in declared}

    def is_anothers(marks: set[str]) -> bool:
        foreign = marks - names
        return bool(foreign) and any(sibling.name in foreign for sibling in (release.siblings if release else ()))

    def marked(resource: Resource, _: list[Pod]) -> bool:
        parent = snapshot.get("CronJob", resource.owner.name, resource.namespace) if resource.owner else None
        marks = release_marks(resource) | (release_marks(parent) if parent else set())
        rendered = Owner(resource.kind, resource.name) in made or resource.owner in made
        return bool(marks & names) or (rendered and not is_anothers(marks))

    def alike(resource: Resource, pods: list[Pod]) -> bool:
        labelled = any(resource.labels.get(key) == name for key in _WEAK_LABELS)
        named = name in (resource.name, resource.owner and resource.owner.name)
        similar = labelled or named or any(pod.name in (name, question.pod) for pod in pods)
        return similar and not is_anothers(release_marks(resource))

    homes = {(release.namespace or "") if release else "", *(resource.namespace for resource in declared)}
    for spaces in ({question.namespace or ""} - {""}, homes - {""}):
        for wanted in (marked, alike):
            if found := _search(snapshot, spaces, wanted):
                return found
    mentioned = _mentioning(snapshot, question.cluster or "", names | {owner.name for owner in made})
    for wanted in (marked, alike):
        if found := _search(snapshot, _namespaces_with(snapshot, mentioned, wanted, name, question.pod), wanted):
            return found
    return []


def _search(snapshot: Snapshot, spaces: Iterable[str], wanted: Callable[[Resource, list[Pod]], bool]) -> list[Workload]:
    return [workload for space in sorted(spaces) for workload in in_namespace(snapshot, space, wanted)]


def _mentioning(snapshot: Snapshot, cluster: str, names: set[str]) -> list[Resource]:
    """The controllers of the namespaces in which one of these names is a controller's name, mark or owner."""
    found: list[Resource] = []
    for kind in (*CONTROLLERS, "CronJob"):
        known = _words.setdefault((cluster, kind), {})
        for namespace, objects in snapshot.objects.get(kind, {}).items():
            if namespace not in known or known[namespace][0] is not objects:
                known[namespace] = objects, frozenset(word for own in objects.values() for word in _words_of(own))
            if not names.isdisjoint(known[namespace][1]):
                found += snapshot.all("Job", namespace) if kind == "CronJob" else objects.values()
    return found


def _words_of(resource: Resource) -> Iterable[str]:
    owners = [resource.owner.name] if resource.owner else []
    return resource.name, *owners, *release_marks(resource), *(resource.labels.get(key, "") for key in _WEAK_LABELS)


def _namespaces_with(
    snapshot: Snapshot, controllers: list[Resource], wanted: Callable[[Resource, list[Pod]], bool], *pods: str | None
) -> set[str]:
    """Of the pods of one owner, the first and those named in `pods` are looked at."""
    spaces = {resource.namespace for resource in controllers if wanted(resource, [])}
    seen = set()
    for pod in snapshot.pending:
        if pod.namespace in spaces or (pod.owner and (pod.namespace, pod.owner) in seen and pod.name not in pods):
            continue
        seen.add((pod.namespace, pod.owner))
        owner = top_owner(pod, snapshot)
        if wanted(Resource(owner.kind, owner.name, labels=pod.labels), [pod]):
            spaces.add(pod.namespace)
    return spaces


def claims_of_release(snapshot: Snapshot, namespaces: Collection[str], names: set[str]) -> list[Resource]:
    found = (claim for space in namespaces for claim in snapshot.all("PersistentVolumeClaim", space))
    return [claim for claim in found if release_marks(claim) & names or claim.name in names]
