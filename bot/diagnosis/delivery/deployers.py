"""What Argo CD or Flux says of a release: not synced yet, or a sync that cannot finish."""

from collections.abc import Sequence

from bot.diagnosis.context import Scope
from bot.inventory import membership
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.objects import Resource
from bot.model.raw import dig, items, mapping, moment

BLOCKED_SECONDS = 5 * 60


def deployer_of(scope: Scope) -> Resource | None:
    wanted = membership.release_names(scope.name, scope.cluster, scope.release)
    found = [r for kind in ("Application", "HelmRelease") for r in scope.snapshot.all(kind) if r.name in wanted]
    exact = scope.release.deployer.name if scope.release and scope.release.deployer else f"{scope.cluster}-{scope.name}"
    return min(found, key=lambda resource: resource.name != exact, default=None)


def is_synced(scope: Scope) -> bool:
    deployer = deployer_of(scope)
    return deployer is not None and dig(deployer.status, "sync", "status") == "Synced"


def blocked(scope: Scope) -> tuple[Resource, str] | None:
    """The Application or HelmRelease whose sync cannot finish, with its own words."""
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
