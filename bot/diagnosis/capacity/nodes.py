"""The pool's nodes are cordoned, not ready, under pressure, or still carry a start-up taint."""

import re

from bot.diagnosis.blockers import Blocked, Held
from bot.diagnosis.capacity import agents
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.scheduler.plugins.node_declared_features import FeatureUndeclared
from bot.scheduler.plugins.taint_toleration import Untolerated

PHRASES = {
    Cause.NODE_CORDONED: "nodes.cordoned",
    Cause.NODE_NOT_READY: "nodes.not_ready",
    Cause.NODE_PRESSURE: "nodes.pressure",
    Cause.STARTUP_TAINT: "nodes.startup_taint",
    Cause.TAINT: "nodes.tainted",
}
BOOT_SECONDS = 10 * 60
_LIFTED_BY = {"uninitialized": "cloud-controller|cloud-provider|ccm", "cilium": "cilium-operator"}  # by workload name


def finding(cause: Cause, blocked: Blocked, held: Held) -> Finding:
    context, nodes = blocked.context, [info.node for info in blocked.snapshot.infos(held.nodes)]
    taints = {r.taint for r in held.rejections if isinstance(r, Untolerated)}
    down = next((node.ready for node in nodes if node.is_down), None)
    keys = sorted({taint.key for taint in taints if context.pools.cause_of(taint) == cause})
    network = bool(down and re.search("network|cni", down.message, re.I)) or "NetworkUnavailable" in nodes[0].pressure
    waited_for = agents.named(context.snapshot, agents.NETWORK) if network else []
    if cause == Cause.STARTUP_TAINT and keys and "csi" in keys[0]:
        waited_for = agents.of_driver(context.snapshot, keys[0].partition("/")[0])
    elif cause == Cause.STARTUP_TAINT and keys and "cilium" in keys[0]:
        waited_for = agents.named(context.snapshot, agents.NETWORK)
    phrase = say(
        PHRASES[cause],
        network=network,
        has_plugin=bool(waited_for) or not context.snapshot.knows("DaemonSet"),
        faults=agents.faults(context.snapshot, waited_for, nodes[0]),
        lifts_it=any(re.search(own, context.workload.name) for word, own in _LIFTED_BY.items() if word in str(keys)),
        names=[node.name for node in nodes],
        taints=keys,
        pressure=sorted({kind for node in nodes for kind in node.pressure}),
        said=(down.message or down.reason) if down else "",
        since=down.since if down else None,
        booting=cause in (Cause.NODE_NOT_READY, Cause.STARTUP_TAINT)
        and all(node.created and context.age(node.created) < BOOT_SECONDS for node in nodes),
        **blocked.facts,
    )
    return Finding(cause, phrase, shared=blocked.pool)


def undeclared(blocked: Blocked, held: Held) -> Finding:
    features = sorted({rejection.feature for rejection in held.rejections if isinstance(rejection, FeatureUndeclared)})
    kubelets = sorted({info.node.version for info in blocked.snapshot.infos(held.nodes)} - {""})
    phrase = say("nodes.undeclared", features=features, kubelets=kubelets, **blocked.facts)
    return Finding(Cause.NODE_SELECTOR, phrase, shared=blocked.pool)
