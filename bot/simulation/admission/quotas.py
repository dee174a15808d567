"""What an object counts for against a ResourceQuota, and the running totals of a simulation."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from bot.model import podspec, quantity, selectors
from bot.model.objects import Pod, Resource
from bot.model.raw import dig, items, mapping
from bot.model.snapshot import Snapshot
from bot.scheduler import claims

ONE = 1000  # quantities are held in thousandths


def full_name(name: str) -> str:
    """A quota may say `cpu` for `requests.cpu`, and `count/pods` for `pods`."""
    if name in podspec.NATIVE or name.startswith("hugepages-"):
        return f"requests.{name}"
    return name.removeprefix("count/") if name in ("count/pods", "count/persistentvolumeclaims") else name


def usage(thing: Pod | Resource) -> dict[str, int]:
    if isinstance(thing, Pod):
        requests = {f"requests.{name}": amount for name, amount in thing.spec.requests}
        return requests | {f"limits.{name}": amount for name, amount in thing.spec.limits} | {"pods": ONE}
    if thing.kind == claims.CLAIM:
        used = {"persistentvolumeclaims": ONE, "requests.storage": claims.size(thing)}
        return used | {f"{claims.class_name(thing)}.storageclass.storage.k8s.io/{name}": n for name, n in used.items()}
    group = thing.api_version.rpartition("/")[0]
    return {f"count/{thing.kind.lower()}s{'.' * bool(group)}{group}": ONE}


def _looks_into_other_namespaces(pod: Pod) -> bool:
    """A preferred term counts too. Those are on record only for a pod that has not started."""
    sides = (mapping(pod.raw, "spec", "affinity", side) for side in ("podAffinity", "podAntiAffinity"))
    preferred = (mapping(term, "podAffinityTerm") for side in sides for term in items(side, podspec.PREFERRED))
    return any(term.get("namespaces") or term.get("namespaceSelector") is not None for term in preferred) or any(
        term.namespaces or not term.namespace_selector.absent for term in pod.spec.affinity + pod.spec.anti_affinity
    )


def _scopes(pod: Pod) -> dict[str, str]:
    """The scopes that a pod is in, as labels."""
    spec = pod.spec
    has_amounts = any(name in ("cpu", "memory") for name, _ in spec.requests + spec.limits)
    scopes = {
        "Terminating" if spec.has_deadline else "NotTerminating": "",
        "NotBestEffort" if has_amounts else "BestEffort": "",
    }
    scopes |= {"PriorityClass": spec.priority_class} if spec.priority_class else {}
    return scopes | ({"CrossNamespacePodAffinity": ""} if _looks_into_other_namespaces(pod) else {})


def covers(quota: Resource, thing: Pod | Resource) -> bool:
    rules = [{"scopeName": scope, "operator": "Exists"} for scope in quota.spec.get("scopes") or ()]
    rules += items(quota.spec, "scopeSelector", "matchExpressions")
    scopes = _scopes(thing) if rules and isinstance(thing, Pod) else {}
    required = selectors.requirements(rule | {"key": rule.get("scopeName")} for rule in rules)
    return not rules or (isinstance(thing, Pod) and all(rule.matches(scopes) for rule in required))


def limits(quota: Resource) -> Counter[str]:
    return podspec.amounts(mapping(quota.spec, "hard"))


def used(quota: Resource) -> Counter[str]:
    return podspec.amounts(mapping(quota.status, "used"))


def _taken(quota: Resource, snapshot: Snapshot) -> Counter[str]:
    """The quota's status can lag behind the objects, so they are counted too."""
    pods = (pod for pod in snapshot.pods_in(quota.namespace) if not pod.finished and pod.deleting is None)
    counted: Counter[str] = Counter()
    things: list[Pod | Resource] = [*pods, *snapshot.all(claims.CLAIM, quota.namespace)]
    for thing in things:
        if covers(quota, thing):
            counted.update(usage(thing))
    return used(quota) | Counter({name: counted[full_name(name)] for name in limits(quota)})


def _unspecified(quota: Resource, pod: Pod) -> list[str]:
    """A quota on CPU or memory wants every container to state its amount."""
    spec = mapping(pod.raw, "spec")
    named = (full_name(name).split(".", 1) for name in ([] if spec.get("resources") else mapping(quota.spec, "hard")))
    return [
        ".".join(path)
        for path in named
        if path[-1] in ("cpu", "memory") and any(dig(c, "resources", *path) is None for c in podspec.containers(spec))
    ]


class Ledger:
    """The quotas' usage while objects come and go."""

    def __init__(self) -> None:
        self._used: dict[tuple[str, str], Counter[str]] = {}

    def _accounts(
        self, thing: Pod | Resource, snapshot: Snapshot
    ) -> Iterator[tuple[Resource, Counter[str], dict[str, int]]]:
        """Each quota that covers the object, with its usage so far and what the object asks of it."""
        for quota in snapshot.all("ResourceQuota", thing.namespace):
            if covers(quota, thing):
                own = usage(thing)
                asked = {name: own[full_name(name)] for name in limits(quota) if own.get(full_name(name))}
                if (key := (quota.namespace, quota.name)) not in self._used:
                    self._used[key] = _taken(quota, snapshot)
                yield quota, self._used[key], asked

    def charge(self, thing: Pod | Resource, snapshot: Snapshot) -> str:
        """Returns the refusal, if there is one. A refused object is not counted."""
        accounts = list(self._accounts(thing, snapshot))
        for quota, taken, asked in accounts:
            if isinstance(thing, Pod) and (absent := _unspecified(quota, thing)):
                return f"failed quota: {quota.name}: must specify {','.join(absent)}"
            hard = limits(quota)
            if over := [name for name in asked if taken[name] + asked[name] > hard[name]]:
                figures = (
                    ",".join(f"{n}={quantity.show(n, amounts[n])}" for n in over) for amounts in (asked, taken, hard)
                )
                return "exceeded quota: {}, requested: {}, used: {}, limited: {}".format(quota.name, *figures)
        for _, taken, asked in accounts:
            taken.update(asked)
        return ""

    def refund(self, thing: Pod | Resource, snapshot: Snapshot) -> None:
        for _, taken, asked in self._accounts(thing, snapshot):
            taken -= Counter(asked)

    def written(self, snapshot: Snapshot) -> Snapshot:
        quotas = ((snapshot.get("ResourceQuota", name, space), taken) for (space, name), taken in self._used.items())
        return snapshot.with_objects(
            replace(quota, status={"used": {name: f"{amount}m" for name, amount in taken.items()}})
            for quota, taken in quotas
            if quota
        )
