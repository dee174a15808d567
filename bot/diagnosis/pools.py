"""A cluster's node pools, its key style, and what each taint is for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from msgspec import Struct

from bot.diagnosis.keys import is_opaque
from bot.model import podspec, selectors
from bot.model.objects import Node
from bot.model.raw import KeyPath, Raw, items, walk
from bot.model.release import Neighbour, Release
from bot.model.selectors import Taint
from bot.model.snapshot import Snapshot

COMPUTE_CLASS = "cloud.google.com/compute-class"
KARPENTER_POOL = "karpenter.sh/nodepool"
PROVIDER_KEYS = (
    KARPENTER_POOL,
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
)
STYLE_KEYS = ("dedicated", COMPUTE_CLASS)
CONVENTIONAL_KEYS = (*STYLE_KEYS, *PROVIDER_KEYS)
UNNAMED = "(unlabelled)"
ENOUGH_SIBLINGS = 3  # fewer say little about a cluster's style

_DESCRIBES_HARDWARE = re.compile(
    r"^(beta\.)?kubernetes\.io/|^(topology|failure-domain|node)\.|^karpenter\.(k8s\.aws|sh)/|^iam\.gke|^k8s\.io/"
    r"|^cloud\.google\.com/|^eks\.amazonaws\.com/|^kubernetes\.azure\.com/|^feature\.node|^nvidia\.com/|^addon\.gke"
)
_STARTUP = re.compile(
    r"uninitialized|agent-not-ready|not-ready$|notready|unregistered|^readiness\.k8s\.io/|startup"
    r"|^ignore-taint\.cluster-autoscaler|istio.*not-?ready",
    re.I,
)
_LEAVING = re.compile(
    r"^ToBeDeletedByClusterAutoscaler$|^karpenter\.sh/disrupt|impending-node-termination|^aws-node-term"
)
_OUT_OF_USE = re.compile(
    r"mainten|drain|quarantin|decommis|retir|repair|broken|(?<!de)fault|reboot|unhealthy|out-of-service|do-not|freeze",
    re.I,
)
_FAULTY = re.compile(r"error|fail(?!over)|degraded|evacuat", re.I)  # in a key; as a value it may name a team
SHARED_TRAITS = re.compile(r"spot|preempt|scalesetpriority|gpu|/arch\b|CriticalAddonsOnly|node-role|sandbox", re.I)


def is_pool_key(key: str) -> bool:
    return key in CONVENTIONAL_KEYS or not _DESCRIBES_HARDWARE.search(key)


def taint_code(taint: Taint) -> str:
    """`taint` for one that fences a pool off. The rest report a node's state, and are never to be tolerated."""
    family, _, name = taint.key.partition("/")
    if family == "node.kubernetes.io" and name in ("not-ready", "unreachable", "network-unavailable", "out-of-service"):
        return "node-not-ready"
    if family == "node.kubernetes.io" and name.endswith("-pressure"):
        return "node-pressure"
    if taint.key == "node.kubernetes.io/unschedulable" or _LEAVING.search(taint.key):
        return "node-cordoned"
    if taint.key == "node.cloudprovider.kubernetes.io/shutdown":
        return "node-not-ready"
    return "startup-taint" if _STARTUP.search(taint.key) else "taint"


def means_out_of_use(taint: Taint) -> bool:
    return bool(_OUT_OF_USE.search(f"{taint.key}={taint.value}") or _FAULTY.search(taint.key))


def fences(taints: Iterable[Taint]) -> tuple[Taint, ...]:
    return tuple(taint for taint in taints if taint.repels and taint_code(taint) == "taint")


def toleration_for(taint: Taint) -> Raw:
    how = {"operator": "Equal", "value": taint.value} if taint.value else {"operator": "Exists"}
    return {"key": taint.key, **how, "effect": taint.effect}


def selectors_in(values: Raw) -> Iterator[tuple[KeyPath, dict[str, str]]]:
    """Every node selector of a values tree, and each single-valued requirement of its node affinities."""
    for path, value in walk(values):
        if path[-1] == "nodeSelector" and isinstance(value, dict):
            if labels := {str(k): str(v) for k, v in value.items() if v is not None and not is_opaque(v)}:
                yield path, labels
        elif path[-2:] == ("nodeAffinity", podspec.REQUIRED):
            for term in items(value, "nodeSelectorTerms"):
                for r in items(term, "matchExpressions"):
                    if r.get("operator") == "In" and isinstance(r.get("values"), list) and len(r["values"]) == 1:
                        yield path, {str(r.get("key")): str(r["values"][0])}


def tolerations_in(values: Raw) -> list[Raw]:
    found: Iterator[Any] = (value for path, value in walk(values) if str(path[-1]).lower() == "tolerations")
    return [toleration for value in found for toleration in items(value)]


class Label(Struct, frozen=True, order=True):
    key: str
    value: str

    @property
    def name(self) -> str:
        """What the pool is called: `gpu: "true"` and `node-role.kubernetes.io/gpu: ""` are named by their keys."""
        short, value = self.key.rpartition("/")[2], self.value.lower()
        if value in ("", "true", "yes", "enabled"):
            return short
        return f"not-{short}" if value in ("false", "no", "disabled") else self.value

    def __str__(self) -> str:
        plain = re.fullmatch(r"(?!(true|false|yes|no|on|off|y|n|null|[\d._]+)$).+", self.value, re.I)
        return f"{self.key}: {self.value}" if plain else f'{self.key}: "{self.value}"'


def labels_in(values: Raw) -> set[Label]:
    return {Label(k, v) for _, labels in selectors_in(values) for k, v in labels.items() if is_pool_key(k)}


class Pools:
    def __init__(self, snapshot: Snapshot, release: Release | None) -> None:
        self.snapshot = snapshot
        self.siblings = release.siblings if release else ()
        self._fences: dict[tuple[Taint, ...], tuple[Taint, ...]] = {}

    def fences(self, node: Node) -> tuple[Taint, ...]:
        if node.taints not in self._fences:
            self._fences[node.taints] = tuple(t for t in node.taints if t.repels and self.code_of(t) == "taint")
        return self._fences[node.taints]

    @cached_property
    def _startup_keys(self) -> set[str]:
        declared = (items(pool.spec, "template", "spec", "startupTaints") for pool in self.snapshot.all("NodePool"))
        return {str(taint.get("key")) for taints in declared for taint in taints}

    def code_of(self, taint: Taint) -> str:
        """As `taint_code`, and knowing the start-up taints that this cluster's NodePools declare."""
        return "startup-taint" if taint.key in self._startup_keys else taint_code(taint)

    def admits(self, node: Node, tolerations: tuple[selectors.Toleration, ...]) -> bool:
        return not selectors.untolerated(self.fences(node), tolerations)

    @cached_property
    def users(self) -> dict[Label, list[Neighbour]]:
        """The siblings that select each pool."""
        found = defaultdict(list)
        for sibling in self.siblings:
            for label in labels_in(sibling.values.data):
                found[label].append(sibling)
        return dict(found)

    @cached_property
    def sibling_keys(self) -> Counter[str]:
        return Counter(key for key, _ in {(label.key, s.name) for label, users in self.users.items() for s in users})

    @cached_property
    def selecting_siblings(self) -> int:
        return len({sibling.name for users in self.users.values() for sibling in users})

    @cached_property
    def node_keys(self) -> frozenset[str]:
        return frozenset().union(*(info.node.labels.keys() for info in self.snapshot.nodes.values()))

    @cached_property
    def taints(self) -> set[Taint]:
        return {taint for taints in {info.node.taints for info in self.snapshot.nodes.values()} for taint in taints}

    @cached_property
    def keys(self) -> list[str]:
        """The label keys that name pools, the cluster's own style first. Without nodes, the siblings' keys."""
        if not self.snapshot.nodes:
            return [key for key, _ in self.sibling_keys.most_common()]
        trusted = self.sibling_keys if self.selecting_siblings >= ENOUGH_SIBLINGS else Counter()
        fence_words = Counter(word for t in fences(self.taints) for word in (t.key, t.value))

        def rank(key: str) -> tuple[int, bool, int, bool, int, str]:
            known = CONVENTIONAL_KEYS.index(key) if key in CONVENTIONAL_KEYS else len(CONVENTIONAL_KEYS)
            shared = bool(SHARED_TRAITS.search(key))
            return -trusted[key], shared, -fence_words[key], not self.sibling_keys[key], known, key

        return sorted(filter(is_pool_key, self.node_keys), key=rank)

    @property
    def style(self) -> str | None:
        return self.keys[0] if self.keys else None

    @cached_property
    def members(self) -> dict[Label, list[str]]:
        found: dict[tuple[str, str], list[str]] = defaultdict(list)
        for key in self.keys:
            for name, info in self.snapshot.nodes.items():
                if (value := info.node.labels.get(key)) is not None:
                    found[key, value].append(name)
        return {Label(*pair): nodes for pair, nodes in found.items()}

    def label_of(self, node: Node) -> Label | None:
        return next((Label(key, node.labels[key]) for key in self.keys if key in node.labels), None)

    def name_of(self, node: Node) -> str:
        label = self.label_of(node)
        return label.name if label else UNNAMED

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, info in self.snapshot.nodes.items():
            found[self.name_of(info.node)].append(name)
        return dict(found)

    @cached_property
    def named(self) -> list[Label]:
        """One label for each pool."""
        firsts = (self.snapshot.nodes[nodes[0]].node for nodes in self.by_name.values())
        return sorted(filter(None, map(self.label_of, firsts)))

    def title(self, nodes: Iterable[str]) -> str:
        found = sorted({self.name_of(self.snapshot.nodes[name].node) for name in nodes})
        return ", ".join(found[:3]) + (f" and {len(found) - 3} more" if len(found) > 3 else "")

    def common_fences(self, nodes: Iterable[str]) -> list[Taint]:
        sets = {self.fences(self.snapshot.nodes[name].node) for name in nodes}
        return sorted(set.intersection(*map(set, sets))) if sets else []
