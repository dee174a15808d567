"""What Argo CD or Flux says of a release: not synced yet, or a sync that cannot finish."""

from bot.diagnosis.case import Case
from bot.diagnosis.membership import release_names
from bot.model.diagnosis import Finding, say
from bot.model.objects import Resource
from bot.model.raw import dig, items, mapping, moment
from bot.model.release import Location

BLOCKED_SECONDS = 5 * 60


def deployer_of(case: Case) -> Resource | None:
    wanted = release_names(case.name, case.cluster, case.release)
    found = [r for kind in ("Application", "HelmRelease") for r in case.snapshot.all(kind) if r.name in wanted]
    exact = case.release.deployer.name if case.release and case.release.deployer else f"{case.cluster}-{case.name}"
    return min(found, key=lambda resource: resource.name != exact, default=None)


def is_synced(case: Case) -> bool:
    deployer = deployer_of(case)
    return deployer is not None and dig(deployer.status, "sync", "status") == "Synced"


def blocked(case: Case) -> tuple[Resource, str] | None:
    """The Application or HelmRelease whose sync cannot finish, with its own words."""
    deployer = deployer_of(case)
    if deployer is None:
        return None
    said = _application_fault(case, deployer) if deployer.kind == "Application" else _release_fault(case, deployer)
    return None if said is None else (deployer, said)


def _application_fault(case: Case, application: Resource) -> str | None:
    operation = mapping(application.status, "operationState")
    phase, started = operation.get("phase"), moment(operation.get("startedAt"))
    slow = phase in ("Running", "Terminating") and case.age(started) > BLOCKED_SECONDS
    failed = phase in ("Failed", "Error") and not is_synced(case)
    if slow or failed or (phase == "Running" and not started):
        return str(operation.get("message") or phase)
    errors = (c for c in items(application.status, "conditions") if str(c.get("type")).endswith("Error"))
    return next((str(error.get("message")) for error in errors), None)


def _release_fault(case: Case, release: Resource) -> str | None:
    if release.spec.get("suspend"):
        return "spec.suspend is true"
    stalled, ready = release.condition("Stalled"), release.condition("Ready")
    if stalled and stalled.true:
        return stalled.message
    if ready and (ready.status == "False" or (ready.status == "Unknown" and case.age(ready.since) > BLOCKED_SECONDS)):
        return ready.message or ready.reason
    return None


def finding(
    case: Case,
    workload: str,
    fields: list[str],
    source: Location | None,
    claims: list[str] | None = None,
    enough: bool = True,
) -> Finding:
    """With no `fields`, the workload is not on the cluster at all. `claims` wait for a consumer that is held back."""
    facts = {
        "workload": workload,
        "fields": fields,
        "rendered": case.rendering is not None,
        "claims": claims or [],
        "enough": enough,
    }
    if stuck := blocked(case):
        return Finding("sync-blocked", say("sync.blocked", deployer=stuck[0].title, said=stuck[1], **facts), 2, source)
    deployer = deployer_of(case)
    status = str(dig(deployer.status, "sync", "status") or "") if deployer else ""
    manual = (
        deployer is not None
        and deployer.kind == "Application"
        and dig(deployer.spec, "syncPolicy", "automated") is None
    )
    phrase = say("sync.behind", deployer=deployer and deployer.title, status=status, manual=manual, **facts)
    return Finding("not-synced", phrase, 2, source)
