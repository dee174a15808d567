"""Not enough room: a request that no node could hold, a full or fragmented pool, the pod limit, preemption."""

from collections import Counter
from collections.abc import Sequence

from bot.diagnosis import names, simulation
from bot.diagnosis.blockers import Blocked
from bot.diagnosis.case import Subject
from bot.diagnosis.simulation import Growth
from bot.model import podspec, quantity
from bot.model.diagnosis import Finding, say
from bot.model.objects import Pod
from bot.model.raw import dig, items, mapping
from bot.model.release import Location
from bot.model.snapshot import Snapshot
from bot.scheduler.judge import Judge, Verdicts
from bot.scheduler.node_resources_fit import Insufficient, TooManyPods

FIELDS = ("resources", "nodeSelector", "affinity")


def _culprit(blocked: Blocked, resource: str) -> tuple[dict[str, object], Location | None]:
    """The container that sets the pod's size, and the line that sets the container's."""
    spec, subject = mapping(blocked.pod.raw, "spec"), blocked.subject
    container = max(podspec.containers(spec), key=lambda c: podspec.container_requests(c)[resource], default={})
    name = str(container.get("name", ""))
    written = subject.template.container(name)
    from_limit = resource in mapping(written, "resources", "limits") and resource not in mapping(
        written, "resources", "requests"
    )
    facts: dict[str, object] = {
        "container": name,
        "init": container in items(spec, "initContainers"),
        "from_limit": from_limit,
        "on_admission": podspec.container_requests(written)[resource]
        != podspec.container_requests(container)[resource],
        "overhead": str(mapping(spec, "overhead").get(resource, "")),
    }
    facts["pod_level"] = resource in mapping(spec, "resources", "requests")
    elsewhere = facts["on_admission"] or facts["pod_level"]  # the container's line is then not what is asked for
    return facts, None if elsewhere else subject.keys.at(subject.keys.request(name, resource))


def too_large(blocked: Blocked) -> list[Finding]:
    """One for each resource of which even a node with only its DaemonSets has too little."""
    asked = dict(blocked.pod.spec.requests)
    rooms = [simulation.emptied(blocked.snapshot.nodes[name]) for name in blocked.nodes]
    short = [{name for name, amount in asked.items() if amount > room.free(name)} for room in rooms]
    if not all(short):
        return []
    found, lacking, nodes = [], set.intersection(*short), blocked.nodes
    if not lacking:  # each shape of node is short of something else, so the figures are those of the closest
        lacking = min(short, key=len)
        nodes = [name for name, own in zip(nodes, short, strict=True) if own == lacking]
        rooms = [room for room in rooms if room.node.name in nodes]
    for resource in sorted(lacking):
        culprit, source = _culprit(blocked, resource)
        facts = blocked.facts | culprit | {"resource": resource, "asked": quantity.show(resource, asked[resource])}
        if any(room.node.allocatable.get(resource) for room in rooms):
            largest = max(room.free(resource) for room in rooms)
            now = max(blocked.snapshot.nodes[name].free(resource) for name in nodes)
            in_mi = (
                asked[resource] // 1024 if str(facts["asked"]).endswith("Gi") and asked[resource] > 8 * largest else 0
            )
            figures = {"largest": largest, "now": max(now, 0), "smaller": in_mi}
            phrase = say("capacity.too_large", **facts, **{k: quantity.show(resource, v) for k, v in figures.items()})
        else:
            phrase = say("capacity.not_advertised", **facts, **_device_plugins(blocked, resource))
        found.append(Finding("request-too-large", phrase, 2, source, fields=FIELDS))
    return found


def _device_plugins(blocked: Blocked, resource: str) -> dict[str, object]:
    snapshot, vendor = blocked.snapshot, resource.partition(".")[0]
    plugins = [d for d in snapshot.all("DaemonSet") if names.holds(d.name, "device-plugin")]
    plugins = [d for d in plugins if names.holds(d.name, vendor)] or plugins
    own = set(blocked.nodes)
    advertised = {name for info in snapshot.nodes.values() for name, amount in info.node.allocatable.items() if amount}
    states = []
    for plugin in plugins[:3]:
        pods = [
            p for p in snapshot.pods_in(plugin.namespace) if p.owner and p.owner.name == plugin.name and p.node in own
        ]
        trouble = next((pod.trouble for pod in pods if pod.trouble), "")
        states.append((f"{plugin.namespace}/{plugin.name}", len(pods), sum(pod.ready for pod in pods), trouble))
    elsewhere = (name for name, info in snapshot.nodes.items() if info.node.allocatable.get(resource))
    return {
        "plugins": states,
        "plugins_known": snapshot.knows("DaemonSet"),
        "elsewhere": blocked.subject.pools.title(elsewhere),
        "similar": names.meant(resource, advertised),
    }


def _holders(blocked: Blocked, nodes: list[str], resource: str) -> list[tuple[str, str]]:
    totals: Counter[str] = Counter()
    for name in nodes:
        for pod in blocked.subject.snapshot.nodes[name].pods:
            holder = pod.owner.name if pod.owner else pod.name
            totals[f"{pod.namespace}/{holder}"] += (
                1000 if resource == "pods" else dict(pod.spec.requests).get(resource, 0)
            )
    return [(holder, quantity.show(resource, amount)) for holder, amount in totals.most_common(3) if amount]


def nominees(blocked: Blocked, nodes: list[str]) -> list[tuple[str, str]]:
    """The pods that hold a place on these nodes after preempting, which the incoming pod must leave free."""
    pod, own = blocked.pod, set(nodes)
    waiting = (other for other in blocked.snapshot.pending if other.nominated in own and not other.node)
    return [(p.key, p.nominated) for p in waiting if p.key != pod.key and p.spec.priority >= pod.spec.priority][:3]


def full(blocked: Blocked, held: Verdicts, growth: Growth) -> Finding:
    lacking = [r for rejections in held.values() for r in rejections if isinstance(r, Insufficient)]
    resources = [name for name, _ in Counter(r.resource for r in lacking).most_common()]
    resource, nodes, own = resources[0], list(held), blocked.subject.workload.placed
    frees = [max(r.free, 0) for r in lacking if r.resource == resource]
    asked = dict(blocked.pod.spec.requests).get(resource, 0)
    culprit, _ = _culprit(blocked, resource)
    figures = {
        "asked": asked,
        "most": max(frees),
        "total": sum(frees),
        "fitting": _largest_fitting(blocked, nodes, resource),
    }
    facts = blocked.facts | culprit | {key: quantity.show(resource, value) for key, value in figures.items()}
    facts |= {
        "resource": resource,
        "short": len(nodes),
        "also": resources[1:],
        "fragmented": sum(frees) >= asked > 0,
        "holders": _holders(blocked, nodes, resource),
        "nominees": nominees(blocked, nodes),
        "replaced": any(pod not in blocked.snapshot.nodes[pod.node].pods for pod in own if pod.node in held),
        "growth": growth,
        "node": nodes[0],
        "priority": blocked.pod.spec.priority,
    }
    phrase = say("capacity.daemon" if blocked.pod.is_daemon else "capacity.full", **facts)
    return Finding("insufficient-resources", phrase, fields=FIELDS, shared=str(facts["pool"]))


def _largest_fitting(blocked: Blocked, nodes: list[str], resource: str) -> int:
    """The largest request at which the free room would take every missing replica."""
    judge, infos = Judge(blocked.pod, blocked.snapshot), blocked.subject.snapshot.nodes
    usable = (name for name, found in judge.verdicts(nodes).items() if all(isinstance(r, Insufficient) for r in found))
    frees = [max(infos[name].plus(judge.nominated.get(name, ())).free(resource), 0) for name in usable]
    wanted, low, high = blocked.placed + len(blocked.pods), 0, max(frees, default=0)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if sum(free // middle for free in frees) >= wanted else (low, middle - 1)
    return low if resource == "cpu" else low // 1000 * 1000


def pod_limit(blocked: Blocked, held: Verdicts, growth: Growth) -> Finding:
    limit = max(r.limit for rejections in held.values() for r in rejections if isinstance(r, TooManyPods))
    holders = _holders(blocked, list(held), "pods")
    phrase = say("capacity.pod_limit", limit=limit, full=len(held), holders=holders, growth=growth, **blocked.facts)
    return Finding("too-many-pods", phrase, shared=str(blocked.facts["pool"]))


def preemption(subject: Subject, pod: Pod) -> Finding | None:
    """The pod has been promised a node, and would fit there once the terminating pods are gone."""
    info = subject.snapshot.nodes.get(pod.nominated)
    victims = [p for p in info.pods if p.deleting is not None and p.spec.priority < pod.spec.priority] if info else []
    if not victims or not simulation.place([pod], subject.snapshot.changed(remove=victims), [pod.nominated]).complete:
        return None
    slowest = max(victims, key=lambda victim: victim.deleting or 0)
    subject.decide("preemption", node=pod.nominated, victims=len(victims))
    phrase = say(
        "capacity.preempting",
        pod=pod.name,
        node=pod.nominated,
        victims=[victim.key for victim in victims],
        slowest=slowest.key,
        deadline=slowest.deleting,
        overdue=subject.case.age(slowest.deleting),
    )
    return Finding("preemption-in-progress", phrase, shared=pod.nominated)


def would_preempt(subject: Subject, pods: Sequence[Pod], snapshot: Snapshot) -> Finding | None:
    """Pods that a fix sends to a full pool, where they outrank enough of what runs."""
    priority = pods[0].spec.priority
    lower = [pod for name in subject.nodes for pod in snapshot.nodes[name].pods if pod.spec.priority < priority]
    polite = dig(pods[0].raw, "spec", "preemptionPolicy") == "Never"
    if polite or not lower or not simulation.place(pods, snapshot.changed(remove=lower), subject.nodes).complete:
        return None
    subject.doubt = say("proof.preempts")
    return Finding(
        "", say("capacity.will_preempt", pool=subject.pools.title(subject.nodes), lower=[p.key for p in lower])
    )


def device_claims(subject: Subject, pod: Pod, nothing_else: bool) -> list[Finding]:
    """Dynamic resource allocation is not modelled: a claim is reported from its status."""
    made = {s.get("name"): s.get("resourceClaimName") for s in items(pod.raw, "status", "resourceClaimStatuses")}
    said = (scheduled.message if (scheduled := pod.condition("PodScheduled")) else "").partition(" preemption:")[0]
    found = []
    for wanted in items(pod.raw, "spec", "resourceClaims"):
        name = wanted.get("resourceClaimName") or made.get(wanted.get("name")) or ""
        claim = subject.snapshot.get("ResourceClaim", name, pod.namespace)
        subject.doubt = say("proof.devices")
        absent = not name or subject.snapshot.lacks("ResourceClaim", name, pod.namespace)
        blamed = any(words in said.lower() for words in ("cannot allocate all claims", "resourceclaim", "device class"))
        if absent or blamed or (nothing_else and not (claim and claim.status.get("allocation"))):
            name = name or wanted.get("resourceClaimTemplateName") or wanted.get("name")
            phrase = say("capacity.device_claim", claim=name, absent=absent, read=claim is not None, said=said)
            found.append(Finding("device-claim", phrase))
    return found
