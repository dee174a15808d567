"""Blockers that come from other pods: host ports, pod affinity and anti-affinity."""

from bot.diagnosis import names
from bot.diagnosis.blockers import Blocked
from bot.diagnosis.capacity import nominees
from bot.diagnosis.simulation import Growth
from bot.model.diagnosis import Finding, say
from bot.scheduler.inter_pod_affinity import AffinityUnmet, Repelled
from bot.scheduler.judge import Verdicts
from bot.scheduler.node_ports import PortTaken


def host_port(blocked: Blocked, held: Verdicts, growth: Growth) -> Finding:
    taken = [r for rejections in held.values() for r in rejections if isinstance(r, PortTaken)]
    own = {pod.key for pod in blocked.subject.workload.pods}
    others = [r.holder.key for r in taken if r.holder.key not in own and r.holder.owner != blocked.pod.owner]
    port = taken[0].port.port
    phrase = say("neighbours.host_port", port=port, holders=list(dict.fromkeys(others)), growth=growth, **blocked.facts)
    source = blocked.subject.keys.line_naming(port, "port")
    return Finding("host-port", phrase, 2, source, fields=("ports", "nodeSelector"))


def anti_affinity(blocked: Blocked, held: Verdicts, growth: Growth) -> Finding:
    found = [r for rejections in held.values() for r in rejections if isinstance(r, Repelled)]
    first, subject = min(found, key=lambda r: r.theirs), blocked.subject
    key = first.term.topology_key
    phrase = say(
        "neighbours.anti_affinity",
        key=key,
        selector=str(first.term.selector),
        theirs=first.theirs,
        itself=not first.theirs and first.term.selector.matches(blocked.pod.labels),
        others=list(dict.fromkeys(r.other.key for r in found if r.other.uid or r.other.created)),
        domains=len({blocked.snapshot.nodes[name].node.labels.get(key) for name in blocked.nodes}),
        desired=subject.workload.desired,
        nominees=nominees(blocked, list(held)),
        growth=growth,
        **blocked.facts,
    )
    source = None if first.theirs else subject.keys.source("affinity", "podAntiAffinity")
    return Finding("pod-anti-affinity", phrase, 2, source, fields=("affinity", "nodeSelector"))


def affinity(blocked: Blocked, held: Verdicts) -> Finding:
    term = next(r.term for rejections in held.values() for r in rejections if isinstance(r, AffinityUnmet))
    subject, snapshot = blocked.subject, blocked.snapshot
    everywhere = [pod for pod in snapshot.all_pods() if not pod.finished and term.selector.matches(pod.labels)]
    spaces = term.namespaces or (subject.namespace,)
    matching = [pod for pod in everywhere if pod.namespace in spaces or not term.namespace_selector.absent]
    rule = next(iter(term.selector.requirements), None)
    values = {pod.labels.get(rule.key, "") for space in spaces for pod in snapshot.pods_in(space)} if rule else set()
    phrase = say(
        "neighbours.affinity",
        selector=str(term.selector),
        key=term.topology_key,
        namespaces=spaces,
        unlabelled=not any(term.topology_key in snapshot.nodes[name].node.labels for name in blocked.nodes),
        running=subject.pools.title(pod.node for pod in matching if pod.node in subject.snapshot.nodes),
        pending=[pod.key for pod in matching if not pod.node and pod.key != blocked.pod.key],
        elsewhere=sorted({pod.namespace for pod in everywhere} - {pod.namespace for pod in matching}),
        similar=names.meant(rule.values[0], values) if rule and rule.values else None,
        **blocked.facts,
    )
    return Finding("pod-affinity", phrase, 2, subject.keys.source("affinity", "podAffinity"), fields=("affinity",))
