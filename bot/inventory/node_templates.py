"""What a pool's next node would be, by its NodePool, its ComputeClass, Autopilot's rules or its last member."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from bot.inventory import autoscaler_status, machines
from bot.inventory.labels import COMPUTE_CLASS, INSTANCE_TYPE, KARPENTER_POOL, PROVIDER_KEYS
from bot.inventory.taints import cause_of
from bot.model import selectors
from bot.model.causes import Cause
from bot.model.objects import HOSTNAME, Node, Resource
from bot.model.raw import dig, items, mapping
from bot.model.selectors import Labels, Requirement, Taint
from bot.model.snapshot import Snapshot

AUTOPILOT = "Autopilot"
_GIB = 2**30 * 1000
_USABLE_MEMORY = 0.925  # by default; the kubelet reserves more
_AUTOPILOT_CLASSES = ("Balanced", "Scale-Out", "Performance", "Accelerator", "autopilot", "autopilot-spot")
_ON_ANY_CLOUD = (
    r"(beta\.|node\.)?kubernetes\.io/(arch|os|instance-type|windows-build)$"
    r"|(topology|failure-domain)\.[\w.]+/(zone|zone-id|region)$"
)
_KARPENTER_CHOOSES = _ON_ANY_CLOUD + r"|karpenter\.|eks\.amazonaws\.com/(instance-|compute-type)|kubernetes\.azure\."
_GKE_CHOOSES = _ON_ANY_CLOUD + r"|cloud\.google\.com/(?!gke-nodepool)|iam\.gke\.io/|sandbox\.gke\.io/"
_REAL_VALUES = (
    Requirement("kubernetes.io/arch", "In", ("amd64", "arm64")),
    Requirement("kubernetes.io/os", "In", ("linux", "windows")),
)
_CAPACITY_TYPES = Requirement("karpenter.sh/capacity-type", "In", ("on-demand", "spot", "reserved"))


class NodeTemplate(Struct, frozen=True):
    kind: str
    name: str
    labels: Labels = {}
    rules: tuple[Requirement, ...] = ()  # on the labels that are chosen for each node
    chooses: str = ""  # a pattern of further label keys, which get whatever value the pod asks for
    taints: tuple[Taint, ...] = ()
    largest: dict[str, int] = {}  # more than any of its nodes offers; a resource that is absent has no known bound
    cpus: tuple[int, ...] = ()  # the sizes that it can launch, where they are listed

    def value_for(self, key: str, wanted: Iterable[Requirement]) -> tuple[bool, str | None]:
        """Whether a node can meet these requirements on one label, and with which value. None leaves it unset."""
        own = [rule for rule in self.rules if rule.key == key]
        every = [*own, *wanted]
        values: list[str | None] = [None]
        if key in self.labels:
            values = [self.labels[key]]
        elif own or (self.chooses and re.match(self.chooses, key)):
            named = [value for rule in every for value in rule.values]
            beside = [str(int(value) + step) for value in named if value.isdecimal() for step in (1, -1)]
            values = [*named, *beside, "any", None]
        for value in values:
            if all(rule.matches({} if value is None else {key: value}) for rule in every):
                return True, value
        return False, None


def is_autopilot(snapshot: Snapshot) -> bool:
    return next(iter(snapshot.nodes), "").startswith("gk3-")


def of_cluster(snapshot: Snapshot) -> Iterator[NodeTemplate]:
    pools = sorted(snapshot.all("NodePool"), key=lambda pool: (-(pool.spec.get("weight") or 0), pool.name))
    yield from (of_node_pool(pool) for pool in pools if pool.deleting is None)
    yield from map(_of_compute_class, snapshot.all("ComputeClass"))
    if is_autopilot(snapshot):
        rules = (*_REAL_VALUES, Requirement("kubernetes.io/os", "In", ("linux",)))
        plain = Requirement(COMPUTE_CLASS, "DoesNotExist")
        yield NodeTemplate("cluster mode", AUTOPILOT, {}, (*rules, plain), _GKE_CHOOSES)
        for name in _AUTOPILOT_CLASSES:
            yield NodeTemplate("ComputeClass", name, {COMPUTE_CLASS: name}, rules, _GKE_CHOOSES)
    for group in autoscaler_status.at_zero(snapshot) if snapshot.former else ():
        members = (node for pool, node in snapshot.former.items() if group.serves(pool))
        if node := next(members, None):
            yield _like(group.name, node)


def _bounds(sizes: list[machines.Size]) -> dict[str, int]:
    cpus, memory = [size.cpus or 0 for size in sizes], [size.gibibytes or 0 for size in sizes]
    found = {"cpu": int(max(cpus) * 1000)} if cpus and all(cpus) else {}
    return found | ({"memory": int(max(memory) * _GIB)} if memory and all(memory) else {})


def _sizes(rule: Requirement) -> list[machines.Size]:
    """The machines that one requirement of a NodePool allows. Empty when it sets no upper bound."""
    numbers = [int(value) - (rule.operator == "Lt") for value in rule.values if value.isdecimal()]
    if rule.operator not in ("In", "Lt", "Lte"):
        return []
    if rule.key.endswith(("/instance-cpu", "/sku-cpu")):
        return [machines.Size(number) for number in numbers]
    if rule.key.endswith(("/instance-memory", "/sku-memory")):
        return [machines.Size(None, number / 1024) for number in numbers]
    if rule.key.endswith("/instance-size"):
        return [machines.Size(machines.aws_cpus(value)) for value in rule.values]
    return list(map(machines.size_of, rule.values)) if rule.key.endswith(("/instance-type", "/sku-name")) else []


def narrowed(largest: dict[str, int], rules: Iterable[Requirement]) -> dict[str, int]:
    """The bounds, lowered by those of these requirements that name a machine's type or size."""
    found = dict(largest)
    for rule in rules:
        found |= {name: min(most, found.get(name, most)) for name, most in _bounds(_sizes(rule)).items()}
    return found


def usable(template: NodeTemplate, largest: dict[str, int]) -> dict[str, int]:
    """Karpenter takes its allowance for the hypervisor off a machine's memory."""
    if template.kind != "NodePool" or "memory" not in largest:
        return largest
    return largest | {"memory": int(largest["memory"] * _USABLE_MEMORY)}


def of_node_pool(pool: Resource) -> NodeTemplate:
    rules = selectors.requirements(items(pool.spec, "template", "spec", "requirements"))
    rules = tuple(_inclusive(rule) for rule in rules)
    largest = narrowed({}, rules)
    if any(r.key.endswith("/instance-category") and r.operator == "In" and {*r.values} <= {*"cmrt"} for r in rules):
        largest["nvidia.com/gpu"] = 0
    listed = (size.cpus for rule in rules if rule.operator == "In" for size in _sizes(rule))
    return NodeTemplate(
        "NodePool",
        pool.name,
        {**mapping(pool.spec, "template", "metadata", "labels"), KARPENTER_POOL: pool.name},
        (*rules, *_REAL_VALUES, _CAPACITY_TYPES),
        _KARPENTER_CHOOSES,
        selectors.taints(items(pool.spec, "template", "spec", "taints")),
        largest,
        tuple(sorted({int(cpus * 1000) for cpus in listed if cpus})),
    )


def _inclusive(rule: Requirement) -> Requirement:
    """Karpenter has the operators Gte and Lte, which Kubernetes lacks."""
    if rule.operator in ("Gte", "Lte") and len(rule.values) == 1 and rule.values[0].isdecimal():
        return Requirement(rule.key, rule.operator[:2], (str(int(rule.values[0]) + (rule.operator == "Lte" or -1)),))
    return rule


def _of_compute_class(compute_class: Resource) -> NodeTemplate:
    """GKE tolerates the class's own taint for each pod that selects it, so that taint is left out."""
    spec = compute_class.spec
    bound = dig(spec, "whenUnsatisfiable") != "ScaleUpAnyway"
    sizes = [machines.size_of(str(rule.get("machineType"))) for rule in items(spec, "priorities") if bound]
    labels = {key: str(value) for key, value in mapping(spec, "nodePoolConfig", "nodeLabels").items()}
    return NodeTemplate(
        "ComputeClass",
        compute_class.name,
        labels | {COMPUTE_CLASS: compute_class.name},
        _REAL_VALUES,
        _GKE_CHOOSES,
        selectors.taints(items(spec, "nodePoolConfig", "taints")),
        _bounds(sizes),
    )


def _like(group: str, node: Node) -> NodeTemplate:
    """A group may span zones, so the last member's zone is not held to."""
    labels = {key: value for key, value in node.labels.items() if key != HOSTNAME and not key.endswith("zone")}
    taints = tuple(taint for taint in node.taints if cause_of(taint) == Cause.TAINT)
    largest = {name: amount + 1 for name, amount in node.allocatable.items()}
    return NodeTemplate("node group", group, labels, (), r".*zone$", taints, largest)


def machine_types(nodes: Iterable[Node]) -> list[str]:
    return sorted({node.labels[INSTANCE_TYPE] for node in nodes if INSTANCE_TYPE in node.labels})


def pool_names(node: Node) -> set[str]:
    return {node.labels[key] for key in PROVIDER_KEYS if key in node.labels}
