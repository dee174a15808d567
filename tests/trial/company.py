"""A random company: its node pools, its rules, and one release that would run there if nothing were planted."""

import math
from dataclasses import dataclass, field

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
CLUSTER, OTHER_CLUSTER = "k8s-shop-prd-ase1", "k8s-shop-stg-ase1"
RELEASES = ("checkout", "ledger", "catalog", "notifier", "gateway", "pricing", "tracker", "billing")
POOLS = ("payments", "ingress", "analytics", "backend", "streaming", "compute", "frontend", "highmem")
STYLES = ("dedicated", "compute-class", "provider", "boolean", "own-key")
PRIORITIES = {"standard": 1000, "critical": 100000}
SIDECAR, SIDECAR_CPU, SIDECAR_MEMORY, DISK_GI = "log-shipper", 100, 128, 20
AGENT_CPU = 200
ONE_AT_A_TIME = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
SURGE_FIRST = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


@dataclass(frozen=True)
class Cloud:
    pool_key: str
    driver: str
    classes: tuple[str, str]  # the default first
    region: str


CLOUDS = (
    Cloud("cloud.google.com/gke-nodepool", "pd.csi.storage.gke.io", ("standard-rwo", "premium-rwo"), "asia-east1-"),
    Cloud("eks.amazonaws.com/nodegroup", "ebs.csi.aws.com", ("ebs-general", "ebs-provisioned"), "eu-west-1"),
    Cloud("kubernetes.azure.com/agentpool", "disk.csi.azure.com", ("managed-csi", "managed-csi-premium"), "uksouth-"),
)


def pool_label(style, cloud, name):
    if style == "boolean":
        return f"workload.example.com/{name}", "true"
    keys = {
        "dedicated": "dedicated",
        "compute-class": "cloud.google.com/compute-class",
        "provider": cloud.pool_key,
        "own-key": "example.com/node-pool",
    }
    return keys[style], name


@dataclass
class Pool:
    name: str
    label: tuple[str, str]
    tainted: bool
    nodes: dict[str, str]  # the zone of each
    cpu: int = 8000
    taken: int = 0  # millicores that a neighbour holds on each node


@dataclass
class Workload:
    name: str
    kind: str
    key: str  # of its values; empty at the top level
    pool: Pool
    replicas: int
    cpu: int
    memory: int
    selects: str  # nodeSelector, affinity, or empty for the general pool
    apart: str = ""  # anti-affinity, host-port, spread or empty
    strategy: dict = field(default_factory=dict)
    sidecar: bool = False
    disk: str | None = None  # the storage class; empty for the default
    priority: str = ""
    parallel: bool = False

    @property
    def ref(self):
        return f"{self.kind}/{self.name}"

    @property
    def pods(self):
        return len(self.pool.nodes) if self.kind == "DaemonSet" else self.replicas

    @property
    def surge(self):
        return int(self.kind == "Deployment" and self.strategy in ({}, SURGE_FIRST))

    @property
    def pod_cpu(self):
        return self.cpu + SIDECAR_CPU * self.sidecar

    @property
    def pod_memory(self):
        return self.memory + SIDECAR_MEMORY * self.sidecar


@dataclass
class Company:
    cloud: Cloud
    style: str
    other_style: str  # of the other cluster in the repo
    release: str
    namespace: str
    pools: list[Pool]
    workloads: list[Workload]
    upgrade: bool  # whether an earlier revision runs
    new_image: bool
    agents: bool  # a DaemonSet on every node
    limit_range: bool
    restricted: bool
    quota: str  # roomy, exact or empty; a fault may make it short or no-surge
    quota_on: str
    quota_scope: str

    def on(self, pool):
        return [workload for workload in self.workloads if workload.pool is pool]


def generate(rng, seed):
    cloud, release = rng.choice(CLOUDS), rng.choice(RELEASES)
    style, other_style = rng.sample([s for s in STYLES if s != "compute-class" or cloud is CLOUDS[0]], 2)
    zones = [cloud.region + letter for letter in "abc"[: rng.randint(1, 3)]]
    tainted = rng.random() < 0.8

    def pool(name, label, tainted, size):
        nodes = {f"{name}-{seed}-{n}": zones[n % len(zones)] for n in range(size)}
        return Pool(name, label, tainted, nodes, cpu=rng.choice((4000, 8000)))

    names = rng.sample(POOLS, rng.randint(1, 3))
    if rng.random() < 0.3:
        names[0] = release
    own = [pool(name, pool_label(style, cloud, name), tainted, rng.randint(2, 3)) for name in names]
    general = pool("general", (cloud.pool_key, "general"), False, 2)
    parts = ["server", *rng.sample(("worker", "cache", "agent"), rng.choice((0, 0, 1, 1, 2)))]
    workloads = []
    for number, part in enumerate(parts):
        anywhere = tainted and number > 0 and rng.random() < 0.2
        home = general if anywhere else own[0] if rng.random() < 0.7 else rng.choice(own)
        workloads.append(_workload(rng, cloud, release, part, home, anywhere))
    if len(parts) == 1 or rng.random() < 0.5:
        workloads[0].key = ""
    return Company(
        cloud=cloud,
        style=style,
        other_style=other_style,
        release=release,
        namespace=f"team-{seed}",
        pools=[*own, general],
        workloads=workloads,
        upgrade=rng.random() < 0.5,
        new_image=rng.random() < 0.6,
        agents=rng.random() < 0.3,
        limit_range=rng.random() < 0.25,
        restricted=rng.random() < 0.25 and all(workload.apart != "host-port" for workload in workloads),
        quota=rng.choice(("", "", "", "roomy", "exact", "exact")),
        quota_on=rng.choice(("requests.cpu", "requests.memory", "limits.memory", "pods", "count/pods")),
        quota_scope=rng.choice(("", "", "NotTerminating", "PriorityClass")),
    )


def _workload(rng, cloud, release, part, pool, anywhere):
    kinds = {"cache": "StatefulSet", "agent": "DaemonSet", "worker": "Deployment"}
    workload = Workload(
        name=release if part == "server" else f"{release}-{part}",
        kind=kinds.get(part) or rng.choice(("Deployment", "Deployment", "Deployment", "StatefulSet")),
        key=part,
        pool=pool,
        replicas=rng.randint(1, 4),
        cpu=rng.choice((100, 250, 500, 750)),
        memory=rng.choice((256, 512, 768)),
        selects="" if anywhere else rng.choice(("nodeSelector",) * 4 + ("affinity",)),
        sidecar=rng.random() < 0.25,
        priority=rng.choice(("", "", "", "standard")),
        parallel=rng.random() < 0.5,
    )
    if workload.kind == "DaemonSet":
        workload.apart = rng.choice(("", "host-port"))
        return workload
    if workload.kind == "Deployment":
        workload.strategy = rng.choice(({}, {}, SURGE_FIRST, ONE_AT_A_TIME, {"type": "Recreate"}))
    if rng.random() < (0.4 if workload.kind == "StatefulSet" else 0.08):
        give_disk(workload, rng.choice(("", *cloud.classes)))
    else:
        keep_apart(workload, rng.choice(("", "", "", "anti-affinity", "host-port", "spread")))
    return workload


def give_disk(workload, storage_class):
    workload.disk, workload.apart = storage_class, ""
    workload.replicas = min(workload.replicas, 2)
    if workload.kind == "Deployment":
        workload.replicas, workload.strategy = 1, {"type": "Recreate"}


def keep_apart(workload, how):
    workload.apart = how
    if how in ("anti-affinity", "host-port"):
        workload.replicas = min(workload.replicas, len(workload.pool.nodes))
        if workload.surge and workload.replicas == len(workload.pool.nodes):
            workload.strategy = ONE_AT_A_TIME


def make_room(rng, company):
    """Sizes nodes and neighbours so that the release fits and can roll, whichever nodes the scheduler picks."""
    for pool in company.pools:
        tenants = company.on(pool)
        needed = sum(w.pod_cpu * (1 if w.kind == "DaemonSet" else w.pods + w.surge) for w in tenants)
        if len(tenants) == 1 and tenants[0].kind != "DaemonSet" and not tenants[0].apart and tenants[0].disk is None:
            only = tenants[0]
            needed = only.pod_cpu * math.ceil((only.pods + only.surge) / len(pool.nodes))
        needed += AGENT_CPU * company.agents
        while pool.cpu < needed:
            pool.cpu *= 2
        if tenants and rng.random() < 0.5:
            pool.taken = max(0, pool.cpu - needed - rng.choice((0, 50, 1000)))


def placement(workload, label, tolerate):
    """The values that send a workload to the nodes with this label."""
    (key, value), values = label, {}
    if workload.selects == "nodeSelector":
        values["nodeSelector"] = {key: value}
    if workload.selects == "affinity":
        terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        values["affinity"] = {"nodeAffinity": required}
    if workload.apart == "anti-affinity":
        term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": workload.name}}}
        apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        values["affinity"] = values.get("affinity", {}) | apart
    if tolerate:
        values["tolerations"] = [
            {"key": tolerate[0], "operator": "Equal", "value": tolerate[1], "effect": "NoSchedule"}
        ]
    return values


def resources(cpu, memory):
    return {"requests": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}, "limits": {"memory": f"{memory}Mi"}}


def healthy_values(company, workload, version):
    values = {"image": f"registry.example.com/{workload.name}:{version}"}
    if workload.kind != "DaemonSet":
        values["replicaCount"] = workload.replicas
    values["resources"] = resources(workload.cpu, workload.memory)
    values |= placement(workload, workload.pool.label, workload.pool.tainted and workload.pool.label)
    if workload.strategy:
        values["strategy"] = workload.strategy
    if workload.apart == "host-port":
        values["hostPort"] = 8080 + company.workloads.index(workload)
    if workload.apart == "spread":
        rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
        values["topologySpreadConstraints"] = [rule | {"labelSelector": {"matchLabels": {"app": workload.name}}}]
        if not workload.selects:  # or the zones of tainted pools would count, and it could not run even without a fault
            values["topologySpreadConstraints"][0]["nodeTaintsPolicy"] = "Honor"
    if workload.sidecar:
        values["sidecar"] = {"enabled": True, "resources": resources(SIDECAR_CPU, SIDECAR_MEMORY)}
    if workload.disk is not None:
        values["persistence"] = {"enabled": True, "size": f"{DISK_GI}Gi"}
        values["persistence"] |= {"storageClass": workload.disk} if workload.disk else {}
    if workload.priority:
        values["priorityClassName"] = workload.priority
    if workload.kind == "StatefulSet" and workload.parallel:
        values["podManagementPolicy"] = "Parallel"
    if company.restricted:
        values["securityContext"] = RESTRICTED
    return values


def quota_specs(company):
    """By name. `exact` leaves just the room to roll, `no-surge` none, and `short` lacks some of one replica."""
    if not company.quota:
        return {}
    counted, scope = company.workloads, {}
    if company.quota_scope == "NotTerminating" and company.quota_on != "count/pods":
        scope = {"scopes": ["NotTerminating"]}
    specs = {"no-critical-pods": {"hard": {"pods": "0"}, **_priority_scope("critical")}}
    if company.quota_scope == "PriorityClass" and company.quota_on != "count/pods":
        counted, scope = [w for w in counted if w.priority], _priority_scope("standard")
    each, unit = {
        "requests.cpu": (lambda w: w.pod_cpu, "m"),
        "requests.memory": (lambda w: w.pod_memory, "Mi"),
        "limits.memory": (lambda w: w.pod_memory, "Mi"),
    }.get(company.quota_on, (lambda w: 1, ""))
    steady, surge = sum(each(w) * w.pods for w in counted), sum(each(w) * w.surge for w in counted)
    hard = {"roomy": 3 * steady, "no-surge": steady, "short": steady - 1}.get(company.quota, steady + surge)
    specs["compute"] = {"hard": {company.quota_on: f"{hard}{unit}"}, **scope}
    if disks := sum(w.pods for w in company.workloads if w.disk is not None):
        sizes = {"requests.storage": f"{(disks - (company.quota == 'short-storage')) * DISK_GI}Gi"}
        specs["storage"] = {"hard": sizes | {"persistentvolumeclaims": str(disks - (company.quota == "short-claims"))}}
    return specs


def _priority_scope(name):
    return {"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": [name]}]}}
