"""What Argo CD or Flux says of a release: not synced yet, or a sync that cannot finish."""

from collections.abc import Iterator, Sequence

from bot.diagnosis.context import Scope
from bot.inventory import membership
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.objects import Resource
from bot.model.raw import dig, items, mapping, moment

BLOCKED_SECONDS = 5 * 60


def deployer_of(scope: Scope) -> Resource | None:
    """The one that the workloads' marks name, else the one that the repo declares, else one of the release's name."""
    own = scope.release.deployer if scope.release else None
    named = [name for workload in scope.workloads for name in _named_by(workload.resource)]
    named += [(own.kind, own.namespace, own.name)] if own else []
    if not named:
        names = sorted(membership.release_names(scope.name, scope.cluster, scope.release), key=len, reverse=True)
        named += [(kind, "", name) for name in names for kind in ("Application", "HelmRelease")]
    spaces = {workload.namespace for workload in (*scope.workloads, *scope.declared_workloads)}
    for kind, namespace, name in named:
        for space in [namespace] if namespace else scope.snapshot.objects.get(kind, {}):
            found = scope.snapshot.get(kind, name, space)
            if found and _deploys_here(found, scope.cluster, own) and (namespace or _reaches(found, spaces)):
                return found
    return None


def _named_by(live: Resource) -> Iterator[tuple[str, str, str]]:
    if tracked := membership.tracked_by(live):
        yield "Application", *tracked
    for kind, prefix in (("HelmRelease", "helm.toolkit.fluxcd.io"), ("Kustomization", "kustomize.toolkit.fluxcd.io")):
        if name := live.labels.get(f"{prefix}/name"):
            yield kind, live.labels.get(f"{prefix}/namespace", ""), name


def _deploys_here(deployer: Resource, cluster: str, declared: Resource | None) -> bool:
    """An Argo CD that runs on this cluster may hold a namesake for another."""
    destination = mapping(deployer.spec, "destination")
    place = str(destination.get("name") or destination.get("server") or "in-cluster")
    as_declared = declared is not None and place in mapping(declared.spec, "destination").values()
    return as_declared or place in (cluster, "in-cluster") or place.startswith("https://kubernetes.default.svc")


def _reaches(deployer: Resource, namespaces: set[str]) -> bool:
    if deployer.kind != "HelmRelease":
        return True  # an Application's objects may each name a namespace of their own
    target = deployer.spec.get("targetNamespace") or deployer.namespace
    return not namespaces or target in (*namespaces, "flux-system")  # from there, a chart names its own namespace


def is_synced(scope: Scope) -> bool:
    deployer = deployer_of(scope)
    return deployer is not None and dig(deployer.status, "sync", "status") == "Synced"


def blocked(scope: Scope) -> tuple[Resource, str] | None:
    """The Application, HelmRelease or Kustomization whose sync cannot finish, with its own words."""
    deployer = deployer_of(scope)
    if deployer is None:
        return None
    said = _application_fault(scope, deployer) if deployer.kind == "Application" else _release_fault(scope, deployer)
    return None if said is None else (deployer, said)


def _application_fault(scope: Scope, application: Resource) -> str | None:
    operation = mapping(application.status, "operationState")
    phase, started = operation.get("phase"), moment(operation.get("startedAt"))
    slow = phase in ("Running", "Terminating") and scope.age(started) > BLOCKED_SECONDS
    failed = phase in ("Failed", "Error") and not is_synced(scope)
    if slow or failed or (phase == "Running" and not started):
        return str(operation.get("message") or phase)
    errors = (c for c in items(application.status, "conditions") if str(c.get("type")).endswith("Error"))
    return next((str(error.get("message")) for error in errors), None)


def _release_fault(scope: Scope, release: Resource) -> str | None:
    if release.spec.get("suspend"):
        return "spec.suspend is true"
    stalled, ready = release.condition("Stalled"), release.condition("Ready")
    if stalled and stalled.true:
        return stalled.message
    if ready and (ready.status == "False" or (ready.status == "Unknown" and scope.age(ready.since) > BLOCKED_SECONDS)):
        return ready.message or ready.reason
    return None


def behind(
    scope: Scope, workload: str, fields: Sequence[str], claims: Sequence[str] = (), enough: bool = True
) -> Finding:
    """With no `fields`, the workload is not on the cluster at all. `claims` wait for a consumer that is held back."""
    facts = {
        "workload": workload,
        "fields": fields,
        "rendered": scope.declared is not None,
        "claims": claims,
        "enough": enough,
    }
    if stuck := blocked(scope):
        return Finding(Cause.SYNC_BLOCKED, say("sync.blocked", deployer=stuck[0].title, said=stuck[1], **facts))
    deployer = deployer_of(scope)
    status = str(dig(deployer.status, "sync", "status") or "") if deployer else ""
    manual = (
        deployer is not None
        and deployer.kind == "Application"
        and dig(deployer.spec, "syncPolicy", "automated") is None
    )
    phrase = say("sync.behind", deployer=deployer and deployer.title, status=status, manual=manual, **facts)
    return Finding(Cause.NOT_SYNCED, phrase)
