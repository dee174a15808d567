"""The faults that can be planted, each with what a right answer to it is.

A planter may first shape the company so that its fault bites. It returns None where the fault cannot occur.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tests.trial import company as design
from tests.trial.company import CLOUDS, POOLS, SIDECAR, SURGE_FIRST, Workload, placement, pool_label

SELECTOR = frozenset({"node-selector", "selector-key-style"})
ADMISSION = frozenset({"quota-exceeded", "create-rejected"})


@dataclass
class Fault:
    said: str
    workload: Workload
    codes: frozenset[str]  # any of these names it
    answer: str  # the least that is proper: fix (the evidence settles it), advice, or refusal (two readings)
    also: frozenset[str] = frozenset()  # further codes that it explains
    spoil: Callable | None = None  # changes the workload's values
    strike: Callable | None = None  # changes the cluster, before the faulty revision is applied
    meddle: Callable | None = None  # changes the cluster, after that
    reach: str = "workload"  # or pool, or release: the workloads that it may hurt
    latent: str = ""  # for one that bites only in some rollouts, a word by which a proof may name it
    mentions: str = ""  # a word that its cause must hold
    scales_up: bool = False  # the earlier revision has one replica fewer
    mended: bool = False  # a later commit, which is not synced, takes it back
    name: str = ""


def typo(rng, text):
    """One slip of the fingers in the last word."""
    start = max(text.rfind("/"), 0) + 1
    while True:
        at = rng.randrange(start, len(text) - 1)
        head, one, two, tail = text[:at], text[at], text[at + 1], text[at + 2 :]
        slipped = rng.choice((head + two + one + tail, head + two + tail, head + one + one + two + tail))
        if slipped != text and (one + two).isalpha():
            return slipped


def _misplace(workload, label, tolerate):
    def spoil(values):
        values.pop("tolerations", None)
        values.update(placement(workload, label, workload.pool.tainted and tolerate))

    return spoil


def _wrong_label(said, workload, label, both, answer="fix"):
    spoil = _misplace(workload, label, label if both else workload.pool.label)
    also = frozenset({"taint"} if both and workload.pool.tainted else ())
    said = f"{said}: {label[0]}={label[1]} for {'='.join(workload.pool.label)}{', toleration too' if also else ''}"
    return Fault(said, workload, SELECTOR, answer, also, spoil) if workload.selects else None


def label_key(rng, company, workload):
    key, value = workload.pool.label
    return _wrong_label("typo in the selector's key", workload, (typo(rng, key), value), rng.random() < 0.3)


def label_value(rng, company, workload):
    key, value = workload.pool.label
    return _wrong_label("typo in the selector's value", workload, (key, typo(rng, value)), rng.random() < 0.3)


def copied_selector(rng, company, workload):
    label = pool_label(company.other_style, company.cloud, workload.pool.name)
    if company.other_style == "provider":  # this cluster's nodes have that label too
        label = pool_label("provider", rng.choice([c for c in CLOUDS if c is not company.cloud]), workload.pool.name)
    return _wrong_label("selector copied from another cluster", workload, label, rng.random() < 0.7)


def unknown_pool(rng, company, workload):
    name = rng.choice([name for name in POOLS if all(name != pool.name for pool in company.pools)])
    label = pool_label(company.style, company.cloud, name)
    fault = _wrong_label("a pool that does not exist", workload, label, True, "refusal")
    return fault and replace(fault, codes=SELECTOR | {"no-nodes"})


def toleration(rng, company, workload):
    key, value = workload.pool.label
    tolerate = rng.choice((None, None, (typo(rng, key), value), (key, typo(rng, value))))
    said = f"toleration misspelt as {'='.join(tolerate)}" if tolerate else "toleration dropped"
    spoil = _misplace(workload, workload.pool.label, tolerate)
    return Fault(said, workload, frozenset({"taint"}), "fix", spoil=spoil) if workload.pool.tainted else None


def topology_key(rng, company, workload):
    if workload.kind == "DaemonSet" or workload.disk is not None:
        return None
    design.keep_apart(workload, "spread")
    key = typo(rng, design.ZONE)

    def spoil(values):
        values["topologySpreadConstraints"][0]["topologyKey"] = key

    return Fault(f"topology key {key}", workload, frozenset({"topology-spread"}), "fix", spoil=spoil)


def _request(resource, amount, sidecar=False):
    def spoil(values):
        resources = (values["sidecar"] if sidecar else values)["resources"]
        for side in ("requests", "limits"):
            if resource in resources[side]:
                resources[side][resource] = amount

    return spoil


def unit(rng, company, workload):
    slips = (("cpu", workload.cpu), ("memory", f"{workload.memory}Gi"), ("memory", f"{workload.memory}m"))
    resource, amount = rng.choice(slips)
    also = frozenset({"sandbox"}) if str(amount).endswith("m") else ADMISSION | {"request-too-large"}
    spoil = _request(resource, amount)
    return Fault(f"unit typo, {resource}: {amount}", workload, frozenset({"unit-typo"}), "fix", also, spoil)


def oversized(rng, company, workload):
    sidecar = rng.random() < 0.4
    workload.sidecar |= sidecar
    resource, amount = rng.choice((("cpu", 18), ("cpu", "17500m"), ("memory", "70Gi")))
    said = f"oversized {'sidecar' if sidecar else 'request'}, {resource}: {amount}"
    codes, spoil = ADMISSION | {"request-too-large"}, _request(resource, amount, sidecar)
    return Fault(said, workload, codes, "advice", spoil=spoil, mentions=SIDECAR if sidecar else "")


def above_limit_range(rng, company, workload):
    company.limit_range = True

    def spoil(values):
        values["resources"]["limits"]["memory"] = "6Gi"

    said, also = "memory limit above the LimitRange's", frozenset({"quota-exceeded"})
    return Fault(said, workload, frozenset({"create-rejected"}), "advice", also, spoil)


def pod_security(rng, company, workload):
    if not company.restricted:
        return None
    said, codes = "securityContext dropped under Pod Security", frozenset({"create-rejected"})
    return Fault(said, workload, codes, "advice", spoil=lambda values: values.pop("securityContext"))


def storage_class(rng, company, workload):
    if workload.kind == "DaemonSet":
        return None
    design.give_disk(workload, rng.choice(company.cloud.classes))
    company.upgrade = False  # a claim's class cannot be changed
    foreign = rng.choice([cloud for cloud in CLOUDS if cloud is not company.cloud]).classes[0]
    name = rng.choice((typo(rng, workload.disk), foreign))

    def spoil(values):
        values["persistence"]["storageClass"] = name

    said = f"storage class {name} for {workload.disk}"
    return Fault(said, workload, frozenset({"storage-class-missing"}), "fix", spoil=spoil)


def _can_grow(workload):
    """Gives the workload a second replica, where it can have one."""
    if workload.kind == "DaemonSet" or (workload.kind == "Deployment" and workload.disk is not None):
        return False
    workload.replicas = max(workload.replicas, 2)
    design.keep_apart(workload, workload.apart)
    return True


def full_pool(rng, company, workload):
    if not _can_grow(workload):
        return None
    priority = rng.choice(("", "critical"))
    outranks = not priority and any(tenant.priority for tenant in company.on(workload.pool))
    return Fault(
        f"pool {workload.pool.name} full{' of pods that can be preempted' if outranks else ''}",
        workload,
        frozenset({"insufficient-resources"}),
        "advice",
        frozenset({"rollout-deadlock", "preemption-in-progress"}),
        strike=lambda site: site.fill(workload.pool, priority),
        reach="pool",
        latent="evict" if outranks else "",
        scales_up=True,
    )


def cordoned_pool(rng, company, workload):
    if not _can_grow(workload):
        return None
    fault = Fault(f"pool {workload.pool.name} cordoned", workload, frozenset({"node-cordoned"}), "advice")
    return replace(fault, strike=lambda site: site.cordon(workload.pool), reach="pool", scales_up=True)


def lost_pool(rng, company, workload):
    if not workload.selects or workload.kind == "DaemonSet":
        return None
    pool = workload.pool
    if rng.random() < 0.5:
        fault = Fault(f"pool {pool.name} not ready", workload, frozenset({"node-not-ready"}), "advice")
        return replace(fault, strike=lambda site: site.cut_off(pool), reach="pool")
    fault = Fault(f"pool {pool.name} deleted", workload, SELECTOR | {"no-nodes"}, "refusal")
    return replace(fault, strike=lambda site: site.remove(pool), reach="pool")


def short_quota(rng, company, workload):
    if not _can_grow(workload):
        return None
    company.quota = "short" if workload.disk is None else rng.choice(("short-storage", "short-claims"))
    if company.quota_scope == "PriorityClass":
        workload.priority = "standard"
    codes, also = frozenset({"quota-exceeded"}), frozenset({"rollout-deadlock"})
    return Fault(f"quota {company.quota}", workload, codes, "advice", also, reach="release", scales_up=True)


def no_surge_quota(rng, company, workload):
    if not workload.surge:
        return None
    company.quota, company.new_image = "no-surge", True
    if company.quota_scope == "PriorityClass":
        workload.priority = "standard"
    codes = frozenset({"quota-exceeded", "rollout-deadlock"})
    return Fault("quota with no room to surge", workload, codes, "advice", reach="release", latent="quota")


def deadlock(rng, company, workload):
    if workload.kind != "Deployment":
        return None
    company.upgrade = company.new_image = True
    workload.strategy = rng.choice(({}, SURGE_FIRST))
    codes = frozenset({"rollout-deadlock"})
    if workload.disk is not None:  # it bites only when the new pod gets another node
        codes |= {"volume-in-use", "volume-attach"}
        return Fault("rolling update with a ReadWriteOnce disk", workload, codes, "fix", latent="disk")
    workload.apart = "anti-affinity" if company.restricted else rng.choice(("anti-affinity", "host-port"))
    workload.replicas = len(workload.pool.nodes)
    return Fault(f"rollout deadlock by {workload.apart}", workload, codes, "fix")


def manual_edit(rng, company, workload):
    if workload.kind == "DaemonSet" or workload.disk is not None:
        return None
    company.upgrade = True
    fault = Fault("", workload, frozenset({"manual-change"}), "advice")
    if rng.random() < 0.5:
        said, also = "kubectl edit to 18 CPUs", ADMISSION | {"request-too-large"}
        return replace(fault, said=said, also=also, meddle=lambda site: site.edit_cpu(workload, "18"))
    design.keep_apart(workload, "anti-affinity")
    replicas = len(workload.pool.nodes) + 2
    also = frozenset({"pod-anti-affinity", "quota-exceeded", "insufficient-resources"})
    return replace(fault, said=f"kubectl scale to {replicas}", also=also, meddle=lambda s: s.scale(workload, replicas))


def unsynced_fix(rng, company, workload):
    fault = rng.choice((label_key, label_value, copied_selector, toleration))(rng, company, workload)
    if not fault:
        return None
    said, codes = f"fixed in the repo and not synced: {fault.said}", frozenset({"not-synced"})
    return replace(fault, said=said, codes=codes, also=fault.codes | fault.also, answer="advice", mended=True)


# Each planter with its weight and what it relies on. Two faults that rely on one thing are not planted together:
# the second would undo the first, or hide it from any observer.
PLANTERS = {
    label_key: (3, {"placement"}),
    label_value: (3, {"placement"}),
    copied_selector: (4, {"placement"}),
    toleration: (4, {"placement"}),
    unsynced_fix: (2, {"placement", "drift"}),
    unknown_pool: (2, {"placement", "nodes", "shape"}),
    topology_key: (2, {"shape"}),
    storage_class: (3, {"shape", "history"}),
    deadlock: (3, {"shape", "history", "growth"}),
    manual_edit: (2, {"shape", "history", "size", "drift", "growth", "placement", "nodes", "admission"}),
    unit: (4, {"size"}),
    oversized: (3, {"size"}),
    above_limit_range: (1, {"size", "admission"}),
    pod_security: (3, {"admission"}),
    full_pool: (2, {"nodes", "growth"}),
    cordoned_pool: (1, {"nodes", "growth"}),
    lost_pool: (2, {"nodes", "placement", "shape", "size", "growth"}),
    short_quota: (2, {"quota", "growth"}),
    no_surge_quota: (3, {"quota", "growth"}),
}
OF_ONE_WORKLOAD = {"placement", "shape", "size", "admission"}


def plant(rng, company):
    """None, one or two faults. The company is then sized so that it would be healthy without them."""
    wanted = rng.choices((0, 1, 2), (12, 53, 35))[0]
    faults, used = [], set()
    while len(faults) < wanted:
        planter = rng.choices(list(PLANTERS), [weight for weight, _ in PLANTERS.values()])[0]
        workload = rng.choice(company.workloads)
        relies = PLANTERS[planter][1]
        hit = company.on(workload.pool) if planter is lost_pool else [workload]
        needs = {(thing, w.name if thing in OF_ONE_WORKLOAD else "") for thing in relies for w in hit}
        if "growth" in relies:
            needs.add(("shape", workload.name))
        if needs & used:
            wanted -= rng.random() < 0.05  # some faults leave no room for another
        elif fault := planter(rng, company, workload):
            faults.append(replace(fault, name=planter.__name__))
            used |= needs
    design.make_room(rng, company)
    return faults
