"""Adds seeded devices, classes and claims to a random cluster.

It keeps clear of what aborts an attempt, and of the faults of upstream's allocator that docs/devices.md lists.
"""

from tests.lab.controlplane import Object
from tests.lab.random_cluster import GPU, NAMESPACES, RandomCluster
from tests.lab.random_storage import ZONE, thing

GATES = "DRADeviceTaints=true,DRAPartitionableDevices=true,DRAConsumableCapacity=true,DRAExtendedResource=true"
SERVER_FLAGS = (f"--feature-gates={GATES}", "--runtime-config=resource.k8s.io/v1alpha3=true")
CARDS, PARTS, LINKS, BOARDS = "gpu.example.com", "mig.example.com", "net.example.com", "fpga.example.com"
CARD = f'device.attributes["{CARDS}"]'
MEMORY = f'device.capacity["{CARDS}"].memory'
SELECTORS = (
    f'{CARD}.model == "L4"',
    f'{CARD}.model in ["A100", "H100"]',
    f'{CARD}.model.lowerAscii().startsWith("h")',
    f'{CARD}.model.matches("^[AH]100$") && {CARD}.index < 2',
    f"{CARD}.?linked.orValue(false)",
    f"has({CARD}.linked) || {CARD}.index == 0",
    f'{CARD}.driverVersion.compareTo(semver("550.9.0")) >= 0',
    f'{CARD}.driverVersion.isLessThan(semver("570.0.0"))',
    f"{CARD}.driverVersion.major() > 550",
    f'{MEMORY}.isGreaterThan(quantity("24G"))',
    f'{MEMORY} == quantity("81920Mi")',
    f'{MEMORY}.sub(quantity("16Gi")).isLessThan(quantity("30Gi"))',
    f"cel.bind(card, {CARD}, card.index % 2 == 1)",
    '!("root" in device.attributes["pci.example.com"])',
    f"{CARD}.size() > 3",
)


def _resource(kind: str, name: str, meta: Object | None = None, **fields: object) -> Object:
    return thing(kind, name, "resource.k8s.io/v1", meta, **fields)


def _selectors(*expressions: str) -> list[Object]:
    return [{"cel": {"expression": expression}} for expression in expressions]


def _in_zone(zone: str) -> Object:
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]}


def _counters(memory: int, slices: int) -> Object:
    return {"memory": {"value": f"{memory}Gi"}, "slices": {"value": str(slices)}}


class RandomDevices:
    """With `gates`, also taints, partitions, shared capacity, and a class that serves the cluster's GPU resource."""

    def __init__(self, cluster: RandomCluster, gates: bool) -> None:
        self.cluster, self.gates, self.rng = cluster, gates, cluster.rng
        self.chance, self.some = cluster.chance, cluster.some
        self.objects: list[Object] = []
        self.allocated: list[Object] = []
        self._classes()
        for node in cluster.names:
            self._on_node(node)
        self._across_nodes()
        for node in cluster.nodes if gates else ():  # 1.34.3 would then let a node that lists no huge pages pass
            node["status"]["allocatable"].setdefault("hugepages-2Mi", "0")
        for pod in cluster.pending:
            count = self.rng.choices([0, 1, 2], [3, 6, 2])[0]
            names = dict.fromkeys(self._claim_for(pod, number) for number in range(count))
            pod["spec"]["resourceClaims"] = [
                {"name": f"c{n}", "resourceClaimName": name} for n, name in enumerate(names)
            ]

    def _classes(self) -> None:
        large = f'{MEMORY}.compareTo(quantity("40Gi")) >= 0'
        for name, driver in {"card": CARDS, "large": CARDS, "part": PARTS, "link": LINKS, "board": BOARDS}.items():
            spec: Object = {"selectors": _selectors(f'device.driver == "{driver}"', *[large] * (name == "large"))}
            spec |= {"extendedResourceName": GPU} if self.gates and name == "card" else {}
            self.objects.append(_resource("DeviceClass", name, spec=spec))
        for number in range(2 * self.gates):
            which = {"driver": CARDS, "pool": self.rng.choice(self.cluster.names)} | self.some(device=(0.5, "card-0"))
            spec = {"deviceSelector": which, "taint": {"key": "example.com/repair", "effect": "NoSchedule"}}
            self.objects.append(thing("DeviceTaintRule", f"rule-{number}", "resource.k8s.io/v1alpha3", spec=spec))

    def _publish(self, driver: str, pool: str, *slices: Object, generation: int = 2) -> None:
        for number, spec in enumerate(slices):
            head = {
                "driver": driver,
                "pool": {"name": pool, "generation": generation, "resourceSliceCount": len(slices)},
            }
            self.objects.append(_resource("ResourceSlice", f"{driver}-{pool}-{generation}-{number}", spec=head | spec))
            for device in spec["devices"] if generation == 2 else ():
                for _ in range(3 if device.get("allowMultipleAllocations") else 1):
                    if self.chance(0.12 if driver == PARTS else 0.3):
                        self._hold(driver, pool, device, device if spec.get("perDeviceNodeSelection") else spec)

    def _card(self, index: int, model: str, version: str) -> Object:
        attributes = {
            "model": {"string": model},
            f"{CARDS}/index": {"int": index},
            "driverVersion": {"version": version},
        }
        root = {"string": self.rng.choice("xy")}
        attributes |= self.some(linked=(0.5, {"bool": self.chance(0.7)}), **{"pci.example.com/root": (0.85, root)})
        memory = {"L4": "23034Mi", "A100": "40Gi", "H100": "80Gi"}[model]
        taint = {"key": "example.com/xid", "value": "79", "effect": self.rng.choice(["NoSchedule", "NoExecute"])}
        card = {"name": f"card-{index}", "attributes": attributes, "capacity": {"memory": {"value": memory}}}
        return card | self.some(taints=(0.15 * self.gates, [taint]))

    def _link(self, index: int) -> Object:
        link = {"name": f"link-{index}", "attributes": {"pci.example.com/root": {"string": self.rng.choice("xy")}}}
        policies = [
            {},
            {"requestPolicy": {"default": "1G", "validRange": {"min": "1G", "max": "7G", "step": "2G"}}},
            {"requestPolicy": {"default": "2G", "validValues": ["2G", "5G"]}},
        ]
        if self.gates and self.chance(0.7):
            link |= {"allowMultipleAllocations": True}
            return link | {"capacity": {"bandwidth": {"value": "10G"} | self.rng.choice(policies)}}
        return link | {"capacity": {"bandwidth": {"value": "4G"}}}

    def _on_node(self, node: str) -> None:
        rng, here = self.rng, {"nodeName": node}
        if self.chance(0.8):
            models, version = (
                rng.choices(["L4", "A100", "H100"], k=2),
                rng.choice(["550.54.1", "570.0.0-rc.1", "570.0.0"]),
            )
            cards = [self._card(index, rng.choice(models), version) for index in range(rng.randint(1, 5))]
            parts = [cards[:1], cards[1:]] if self.chance(0.3) and not self.gates else [cards]
            self._publish(CARDS, node, *(here | {"devices": part} for part in parts))
            if self.chance(0.2):
                self._publish(CARDS, node, here | {"devices": [self._card(9, "H100", version)]}, generation=1)
        if self.chance(0.6):
            self._publish(LINKS, node, *(here | {"devices": [self._link(n)]} for n in range(rng.randint(1, 2))))
        if self.gates and self.chance(0.5):
            parts = [
                {"name": f"part-{n}", "capacity": {"memory": {"value": f"{memory}Gi"}}}
                | {"consumesCounters": [{"counterSet": "card", "counters": _counters(memory, slices)}]}
                for n, (memory, slices) in enumerate([(40, 7), (20, 4), (20, 3), (10, 2), (10, 1)])
            ]
            shared = [{"name": "card", "counters": _counters(40, 7)}]
            self._publish(PARTS, node, here | {"devices": parts, "sharedCounters": shared})

    def _across_nodes(self) -> None:
        boards = [{"name": f"board-{index}"} for index in range(3)]
        self._publish(BOARDS, "zonal", {"nodeSelector": _in_zone(self.rng.choice("abc")), "devices": boards[:2]})
        self._publish(BOARDS, "anywhere", {"allNodes": True, "devices": boards[:1]})
        if self.gates:
            places = [{"nodeName": self.rng.choice(self.cluster.names)}, *({"nodeSelector": _in_zone(z)} for z in "ab")]
            devices = [board | place for board, place in zip(boards, places, strict=True)]
            self._publish(BOARDS, "fabric", {"perDeviceNodeSelection": True, "devices": devices})

    def _hold(self, driver: str, pool: str, device: Object, place: Object) -> None:
        """The claim is reserved for another pod, or the scheduler would take its devices back."""
        name, admin = f"held-{len(self.allocated)}", {"adminAccess": True} if self.chance(0.1) else {}
        result = {"request": "main", "driver": driver, "pool": pool, "device": device["name"], **admin}
        if device.get("allowMultipleAllocations"):
            share = f"00000000-0000-4000-8000-{len(self.allocated):012}"
            result |= {"shareID": share, "consumedCapacity": {"bandwidth": self.rng.choice(["1G", "3G"])}}
        allocation: Object = {"devices": {"results": [result]}}
        if node := place.get("nodeName"):
            named = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
            allocation["nodeSelector"] = {"nodeSelectorTerms": [named]}
        elif "nodeSelector" in place:
            allocation["nodeSelector"] = place["nodeSelector"]
        status = {"allocation": allocation, "reservedFor": [{"resource": "pods", "name": "holder", "uid": name}]}
        spec = {"devices": {"requests": [{"name": "main", "exactly": {"deviceClassName": "card", **admin}}]}}
        meta = {"namespace": self.rng.choice(list(NAMESPACES))}
        self.allocated.append(_resource("ResourceClaim", name, meta, spec=spec, status=status))
        self.objects.append(self.allocated[-1])

    def _choice(self, classes: list[str]) -> Object:
        rng, name = self.rng, "missing" if self.chance(0.01) else self.rng.choice(classes)
        choice: Object = {"deviceClassName": name, "count": rng.choices([1, 2, 3], [6, 3, 1])[0]}
        if self.gates and name in ("link", "board"):
            # For a request's nth device, 1.34.3 checks the capacity of its slice's nth, and crashes if there is none.
            choice["count"] = 1
        if name in ("card", "large"):
            choice["selectors"] = _selectors(*rng.sample(SELECTORS, rng.choice([0, 0, 1, 1, 2])))
            tolerations = [{"operator": "Exists"}, {"key": "example.com/xid", "value": "79", "effect": "NoSchedule"}]
            choice |= self.some(tolerations=(0.3 * self.gates, [rng.choice(tolerations)]))
        sizes = {"link": {"bandwidth": rng.choice(["500M", "2G", "4G", "6G", "8G"])}, "part": {"memory": "20Gi"}}
        return choice | self.some(capacity=(0.6 * (self.gates and name in sizes), {"requests": sizes.get(name)}))

    def _claim_for(self, pod: Object, number: int) -> str:
        rng, namespace = self.rng, pod["metadata"]["namespace"]
        held = [claim["metadata"]["name"] for claim in self.allocated if claim["metadata"]["namespace"] == namespace]
        if held and self.chance(0.12):
            return rng.choice(held)
        is_constrained, requests, names = self.chance(0.3), [], []
        classes = ["card", "card", "large", "link"] + ([] if is_constrained else ["board", *["part"] * self.gates])
        for name in ("first", "second")[: rng.choice([1, 1, 2])]:
            choice = self._choice(classes)
            if self.chance(0.25):
                requests.append(
                    {"name": name, "firstAvailable": [choice | {"name": "a"}, self._choice(classes) | {"name": "b"}]}
                )
                names.append(rng.choice([name, f"{name}/a"]))
                continue
            if not is_constrained and choice["deviceClassName"] in ("card", "large"):
                choice |= self.some(adminAccess=(0.1, True))
                choice |= {"allocationMode": "All", "count": 0} if self.chance(0.2) else {}
            requests.append({"name": name, "exactly": choice})
            names.append(name)
        attribute = rng.choice(["pci.example.com/root", "pci.example.com/root", f"{CARDS}/model"])
        constraint = {"matchAttribute": attribute} | self.some(requests=(0.4, rng.sample(names, 1)))
        spec = {"devices": {"requests": requests, "constraints": [constraint] * is_constrained}}
        name = f"{pod['metadata']['name']}-{number}"
        self.objects.append(_resource("ResourceClaim", name, {"namespace": namespace}, spec=spec))
        return name
