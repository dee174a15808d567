"""A pod that is larger than any node of its pool, or asks for a resource that none has."""

from collections import defaultdict

from bot.diagnosis.blockers import SAMPLE_NODES, Blocked
from bot.inventory import names, revisions
from bot.model import podspec, quantity
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.fields import Field
from bot.model.raw import items, mapping
from bot.model.snapshot import NodeInfo
from bot.simulation.new_nodes import emptied


def culprit(blocked: Blocked, resource: str, room: int) -> tuple[dict[str, object], Field | None]:
    """The container that takes the pod past `room`, and the field that sets its request.

    That is the first container if it is too large alone, and otherwise the largest of the others.
    """
    spec, workload = mapping(blocked.pod.raw, "spec"), blocked.context.workload
    amounts = {str(c.get("name")): podspec.container_requests(c)[resource] for c in podspec.containers(spec)}
    main = next(iter(amounts), "")
    others = [name for name, amount in amounts.items() if name != main and amount]
    name = max(others if others and amounts[main] <= room else amounts, key=amounts.__getitem__, default="")
    written = next((c for c in podspec.containers(workload.spec) if c.get("name") == name), {})
    requests, limits = (mapping(written, "resources", side) for side in ("requests", "limits"))
    is_init = any(c.get("name") == name and c.get("restartPolicy") != "Always" for c in items(spec, "initContainers"))
    facts: dict[str, object] = {
        "container": name,
        "init": is_init,
        "sidecar": name != main and not is_init,
        "parts": [(one, quantity.show(resource, amount)) for one, amount in amounts.items() if amount],
        "from_limit": resource in limits and resource not in requests,
        "on_admission": podspec.container_requests(written)[resource] != amounts.get(name, 0),
        "overhead": str(mapping(spec, "overhead").get(resource, "")),
        "pod_level": resource in mapping(spec, "resources", "requests"),
    }
    if facts["pod_level"]:
        return facts, workload.field("resources", "requests", resource)
    side = "limits" if facts["from_limit"] else "requests"
    return facts, None if facts["on_admission"] else workload.container_field(name, "resources", side, resource)


def too_large(blocked: Blocked) -> list[Finding]:
    """One for each resource of which even a node with only its DaemonSets has too little."""
    asked = dict(blocked.pod.spec.requests)
    short: dict[frozenset[str], list[NodeInfo]] = defaultdict(list)
    for info in blocked.snapshot.infos(blocked.nodes):
        lacking = frozenset(name for name, amount in asked.items() if amount > info.node.allocatable.get(name, 0))
        lacking = lacking or frozenset(name for name, amount in asked.items() if amount > emptied(info).free(name))
        if not lacking:
            return []
        short[lacking].append(info)
    everywhere = frozenset.intersection(*short)
    # Where each shape of node is short of something else, the figures are those of the closest.
    lacking = everywhere or min(short, key=len)
    infos = [info for own, listed in short.items() if lacking <= own for info in listed]
    return [_too_large(blocked, infos, resource, asked[resource]) for resource in sorted(lacking)]


def _too_large(blocked: Blocked, infos: list[NodeInfo], resource: str, asked: int) -> Finding:
    largest = sorted(infos, key=lambda info: -info.node.allocatable.get(resource, 0))[:SAMPLE_NODES]
    best = max(map(emptied, largest), key=lambda info: info.free(resource))
    total, room = best.node.allocatable.get(resource, 0), best.free(resource)
    blamed, field = culprit(blocked, resource, room)
    facts = blocked.facts | blamed | {"resource": resource, "asked": quantity.show(resource, asked)}
    if not total:
        phrase = say("capacity.not_advertised", **facts, **_device_plugins(blocked, resource))
        return Finding(Cause.RESOURCE_NOT_ADVERTISED, phrase, field)
    last = revisions.last_that_ran(blocked.context.workload, blocked.snapshot)
    figures = {
        "largest": max(room, 0),
        "total": total,
        "now": max(0, *blocked.snapshot.room.free(resource, blocked.snapshot.index.of(i.node.name for i in infos))),
        "smaller": asked // 1024 if str(facts["asked"]).endswith("Gi") and asked > 8 * room else 0,
        "earlier": dict(last.requests).get(resource, 0) if last else 0,
    }
    daemons = sorted(best.pods, key=lambda pod: -dict(pod.spec.requests).get(resource, 0))
    taken = [
        (f"{pod.namespace}/{pod.owner.name}", dict(pod.spec.requests).get(resource, 0)) for pod in daemons if pod.owner
    ]
    phrase = say(
        "capacity.too_large",
        daemons=[(name, quantity.show(resource, amount)) for name, amount in taken[:3] if amount],
        by_daemons=asked <= total,
        **facts,
        **{key: quantity.show(resource, value) for key, value in figures.items()},
    )
    return Finding(Cause.REQUEST_TOO_LARGE, phrase, field)


def _device_plugins(blocked: Blocked, resource: str) -> dict[str, object]:
    snapshot, vendor = blocked.snapshot, resource.partition(".")[0]
    plugins = [d for d in snapshot.all("DaemonSet") if names.holds(d.name, "device-plugin")]
    plugins = [d for d in plugins if names.holds(d.name, vendor)] or plugins
    advertised = {name for info in snapshot.nodes.values() for name, amount in info.node.allocatable.items() if amount}
    states = []
    for plugin in plugins[:3]:
        own = (pod for pod in snapshot.pods_in(plugin.namespace) if pod.owner and pod.owner.name == plugin.name)
        pods = [pod for pod in own if snapshot.index.has(blocked.nodes, pod.node)]
        trouble = next((pod.trouble for pod in pods if pod.trouble), "")
        states.append((f"{plugin.namespace}/{plugin.name}", len(pods), sum(pod.ready for pod in pods), trouble))
    elsewhere = snapshot.index.of(name for name, info in snapshot.nodes.items() if info.node.allocatable.get(resource))
    return {
        "plugins": states,
        "plugins_known": snapshot.knows("DaemonSet"),
        "elsewhere": blocked.context.pools.title(elsewhere),
        "similar": names.meant(resource, advertised),
    }
