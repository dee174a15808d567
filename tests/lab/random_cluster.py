"""A small seeded cluster that is dense in everything the scheduler's filters read."""

from random import Random

from tests.lab.controlplane import Object
from tests.lab.random_storage import HOSTNAME, OLD_ZONE, REGION, ZONE, RandomStorage, thing

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NAMESPACES = {"shop": {"team": "red"}, "data": {"team": "red"}, "tools": {"team": "blue"}}
APPS = ("web", "api", "db", "cache")
PRIORITIES = {"low": -10, "high": 1000}
GPU = "example.com/gpu"


class RandomCluster:
    """`bound` pods have a node, `nominated` ones hold a place on one, and `pending` ones are to be judged."""

    def __init__(self, seed: int, minor: int, nodes: int = 14, pending: int = 60) -> None:
        self.rng, self.minor = Random(seed), minor
        self.names = [f"node-{n:02}" for n in range(nodes)]
        self.nodes = [self._node(name) for name in self.names]
        self.storage = RandomStorage(self.rng, minor, self.names, list(NAMESPACES))
        self.classes = [thing("PriorityClass", k, "scheduling.k8s.io/v1", value=v) for k, v in PRIORITIES.items()]
        overhead = {"podFixed": {"cpu": "250m", "memory": "120Mi"}}
        self.classes.append(thing("RuntimeClass", "sandbox", "node.k8s.io/v1", handler="sandbox", overhead=overhead))
        self.bound = [self._bound(f"bound-{n}") for n in range(nodes * 4)]
        self.terminating = [pod for pod in self.bound if pod["status"]["phase"] == "Running" and self.chance(0.12)]
        self.nominated = [self._nominated(f"nominated-{n}") for n in range(nodes * 2 // 3)]
        self.pending = [self._pending(f"pending-{n}") for n in range(pending)]

    def chance(self, p: float) -> bool:
        return self.rng.random() < p

    def some(self, **choices: tuple[float, object]) -> Object:
        return {key: value for key, (p, value) in choices.items() if self.chance(p)}

    def _node(self, name: str) -> Object:
        rng = self.rng
        zone, pool = rng.choice("abc"), rng.choice(["general", "batch", "edge"])
        optional = {ZONE: (0.85, zone), OLD_ZONE: (0.3, zone), REGION: (0.6, rng.choice(["north", "south"]))}
        labels = {HOSTNAME: name, "pool": pool} | self.some(**optional, rack=(0.7, str(rng.randrange(4))))
        effects = ["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"]
        taints = [{"key": "dedicated", "value": pool, "effect": rng.choice(effects)}] if self.chance(0.4) else []
        taints += [{"key": "spot", "effect": rng.choice(effects)}] if self.chance(0.2) else []
        room = {
            "cpu": rng.choice(["1", "1930m", "4", "8"]),
            "memory": rng.choice(["2Gi", "4G", "7901234Ki", "16Gi"]),
            "pods": rng.choice(["4", "6", "110", "110", "110"]),
        }
        room |= self.some(**{GPU: (0.4, "2"), "ephemeral-storage": (0.8, "20Gi"), "hugepages-2Mi": (0.3, "64Mi")})
        spec = {"taints": taints, "unschedulable": self.chance(0.12)}
        return thing("Node", name, meta={"labels": labels}, spec=spec, status={"allocatable": room, "capacity": room})

    def _container(self, name: str, port: int | None = None) -> Object:
        rng = self.rng
        requests = self.some(
            cpu=(0.7, rng.choice(["0", "100m", "250m", "0.5", "1", "1500m"])),
            memory=(0.7, rng.choice(["0", "128Mi", "500M", "1Gi", "1e9", "1500m"])),
            **{"ephemeral-storage": (0.15, rng.choice(["1Gi", "12Gi"]))},
        )
        limits = self.some(**{GPU: (0.08, rng.choice("012"))}, cpu=(0.1, "2"))
        limits |= self.some(**{"hugepages-2Mi": (0.05, "40Mi")}) if "memory" in requests else {}
        container = {"name": name, "image": "pause", "resources": {"requests": requests, "limits": limits}}
        if port:
            details = self.some(protocol=(0.25, "UDP"), hostIP=(0.4, rng.choice(["127.0.0.1", "127.0.0.2"])))
            container["ports"] = [{"containerPort": port, "hostPort": port, **details}]
        return container

    def _selector(self) -> Object:
        rng = self.rng
        expression = rng.choice(
            [
                {"key": "app", "operator": "In", "values": rng.sample(APPS, 2)},
                {"key": "app", "operator": "NotIn", "values": rng.sample(APPS, 3)},
                {"key": "tier", "operator": rng.choice(["Exists", "DoesNotExist"])},
            ]
        )
        choices = [{"matchLabels": {"app": rng.choice(APPS)}}, {"matchExpressions": [expression]}, {}, None]
        choices.append({"matchLabels": {"app": "new"}})
        found = rng.choices(choices, [10, 5, 1, 1, 2])[0]
        return {} if found is None else {"labelSelector": found}

    def _pod_term(self, keys: list[str]) -> Object:
        rng = self.rng
        term = {"topologyKey": rng.choice(keys), **self._selector()}
        spaces = rng.choice([{}, {"matchLabels": {"team": rng.choice(["red", "blue"])}}])
        term |= self.some(namespaces=(0.2, rng.sample(list(NAMESPACES), 2)), namespaceSelector=(0.25, spaces))
        if "labelSelector" in term and self.minor >= 31:
            term |= self.some(**{rng.choice(["matchLabelKeys", "mismatchLabelKeys"]): (0.25, ["revision"])})
        return term

    def _node_term(self) -> Object:
        rng = self.rng
        expressions = [
            {"key": "pool", "operator": rng.choice(["In", "NotIn"]), "values": rng.sample(["general", "batch"], 1)},
            {"key": ZONE, "operator": rng.choice(["In", "NotIn"]), "values": rng.sample("abc", 2)},
            {"key": "rack", "operator": rng.choice(["Gt", "Lt"]), "values": [str(rng.randrange(3))]},
            {"key": REGION, "operator": rng.choice(["Exists", "DoesNotExist"])},
        ]
        field = {"key": "metadata.name", "operator": rng.choice(["In", "NotIn"]), "values": [rng.choice(self.names)]}
        return self.some(
            matchExpressions=(0.9, rng.sample(expressions, rng.randint(1, 2))), matchFields=(0.15, [field])
        )

    def _spread(self, key: str) -> Object:
        rng = self.rng
        hard = self.chance(0.9)
        constraint = {"topologyKey": key, "maxSkew": rng.choice([1, 1, 2]), **self._selector()}
        constraint["whenUnsatisfiable"] = "DoNotSchedule" if hard else "ScheduleAnyway"
        policies = ["Honor", "Ignore"]
        constraint |= self.some(
            minDomains=(0.25 * hard, rng.randint(2, 5)),
            nodeAffinityPolicy=(0.4, rng.choice(policies)),
            nodeTaintsPolicy=(0.5, rng.choice(policies)),
            matchLabelKeys=(0.25 * ("labelSelector" in constraint), ["revision"]),
        )
        return constraint

    def _pod(self, name: str, repels: float) -> Object:
        rng = self.rng
        labels = {"app": rng.choice(APPS)} | self.some(tier=(0.4, "front"), revision=(0.8, rng.choice("12")))
        ports = [port if self.chance(0.25) else None for port in rng.sample([80, 443, 53], 3)]
        spec: Object = {"containers": [self._container(f"c{n}", ports[n]) for n in range(rng.choice([1, 1, 2]))]}
        spec["initContainers"] = [
            self._container(f"i{n}", ports[2] if n == 0 else None) | self.some(restartPolicy=(0.5, "Always"))
            for n in range(rng.choice([0, 0, 1, 2, 3]))
        ]
        tolerations = [
            {"key": "dedicated", "value": rng.choice(["general", "batch", "edge"])},
            {"key": "dedicated", "operator": "Exists", "effect": rng.choice(["NoSchedule", "NoExecute"])},
            {"key": "spot", "operator": "Equal"},
            {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
            {"operator": "Exists", "effect": rng.choice(["", "NoSchedule"])},
        ]
        spec |= self.some(
            tolerations=(0.6, rng.sample(tolerations, rng.randint(1, 2))),
            priorityClassName=(0.3, rng.choice(list(PRIORITIES))),
            runtimeClassName=(0.12, "sandbox"),
            volumes=(0.6, self.storage.volumes()),
        )
        if self.minor >= 34 and self.chance(0.15):
            self._size_whole_pod(spec)
        spec["affinity"] = {}
        if self.chance(repels):
            terms = [self._pod_term([HOSTNAME, HOSTNAME, "rack", ZONE]) for _ in range(rng.choice([1, 1, 2]))]
            spec["affinity"]["podAntiAffinity"] = {REQUIRED: terms}
        namespace = rng.choices(list(NAMESPACES), [4, 1, 1])[0]
        return thing("Pod", name, meta={"namespace": namespace, "labels": labels}, spec=spec)

    def _size_whole_pod(self, spec: Object) -> None:
        for container in spec["containers"] + spec["initContainers"]:
            container["resources"] = {"requests": self.some(cpu=(0.4, "100m"), memory=(0.4, "64Mi"))}
        sizes = self.some(cpu=(0.8, self.rng.choice(["1", "3"])), memory=(0.7, self.rng.choice(["1Gi", "3Gi"])))
        spec["resources"] = {self.rng.choice(["requests", "limits"]): sizes}

    def _bound(self, name: str) -> Object:
        rng, pod = self.rng, self._pod(name, 0.07)
        pod["spec"]["nodeName"] = rng.choice(self.names) if self.chance(0.97) else "deleted-node"
        pod["status"] = {"phase": rng.choices(["Running", "Pending", "Succeeded", "Failed"], [16, 2, 1, 1])[0]}
        if self.minor >= 33 and self.chance(0.2):  # in the middle of a resize
            size = {"cpu": rng.choice(["50m", "2"]), "memory": "256Mi"}
            held = {"name": "c0", "image": "pause", "imageID": "", "ready": True, "restartCount": 0}
            held |= {"resources": {"requests": size}} | self.some(allocatedResources=(0.6, size | {"cpu": "1"}))
            pod["status"]["containerStatuses"] = [held]
            refused = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
            pod["status"] |= self.some(conditions=(0.4, [refused]))
        return pod

    def _with_placement(self, pod: Object) -> Object:
        rng, spec = self.rng, pod["spec"]
        selector = rng.choice([{"pool": rng.choice(["general", "batch"])}, {ZONE: rng.choice("abc")}])
        spread = [self._spread(key) for key in rng.sample([ZONE, ZONE, "rack", HOSTNAME], 2)]
        spread = list({constraint["topologyKey"]: constraint for constraint in spread[: rng.randint(1, 2)]}.values())
        spec |= self.some(nodeSelector=(0.3, selector), topologySpreadConstraints=(0.6, spread))
        terms = [self._node_term() for _ in range(rng.randint(1, 2))]
        attracted = [self._pod_term([ZONE, "rack", HOSTNAME]) for _ in range(rng.choice([1, 1, 2]))]
        spec["affinity"] |= self.some(
            nodeAffinity=(0.35, {REQUIRED: {"nodeSelectorTerms": terms}}), podAffinity=(0.3, {REQUIRED: attracted})
        )
        return pod

    def _nominated(self, name: str) -> Object:
        pod = self._with_placement(self._pod(name, 0.2))
        pod["spec"]["schedulerName"] = "nodename"
        if self.minor == 23:
            pod["spec"].pop("priorityClassName", None)
        return pod | {"status": {"nominatedNodeName": self.rng.choice(self.names)}}

    def _pending(self, name: str) -> Object:
        pod = self._with_placement(self._pod(name, 0.3))
        pod["metadata"]["labels"] |= self.some(app=(0.12, "new"))  # the first of its kind
        spec = pod["spec"]
        if self.minor == 23 and ("nodeSelector" in spec or "nodeAffinity" in spec["affinity"]):
            # That scheduler crashes when it counts a nominated pod in a domain that the pod's affinity excludes.
            spec["priorityClassName"] = "high"
        return pod

    def preemptor(self, name: str) -> Object:
        """It may go on any node, so that mostly other pods are in its way."""
        pod = self._pod(name, 0.3)
        spec = pod["spec"]
        spec["tolerations"] = [{"operator": "Exists"}]
        spec |= self.some(priorityClassName=(0.8, "high"), topologySpreadConstraints=(0.25, [self._spread(ZONE)]))
        spec["volumes"] = spec.get("volumes", []) if self.chance(0.3) else []
        return pod
