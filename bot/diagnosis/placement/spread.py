"""Topology spread constraints, and the scheduler's own fault in counting them up to 1.23."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.diagnosis.blockers import Blocked, Held
from bot.diagnosis.context import Context
from bot.diagnosis.findings import Observation
from bot.inventory import names
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.fields import FieldEdit
from bot.model.objects import Pod
from bot.model.podspec import Spread
from bot.model.raw import items
from bot.model.snapshot import Snapshot
from bot.scheduler import versions
from bot.scheduler.filters import Filters
from bot.scheduler.plugins.pod_topology_spread import MissingTopologyKey, PodTopologySpread, Skewed
from bot.simulation.new_nodes import Growth
from bot.simulation.scheduling import place

FIELD = "topologySpreadConstraints"
FIXED_IN = f"1.{versions.SINCE['spread_skips_excluded_nodes']}"


def empty_domains(blocked: Blocked, held: Held) -> list[str]:
    """The least filled domains in which the pool has no node."""
    skewed = next((r for r in held.rejections if isinstance(r, Skewed)), None)
    if skewed is None:
        return []
    domains, lowest = (
        blocked.snapshot.index.labelled[skewed.constraint.topology_key],
        min(skewed.counts.values(), default=0),
    )
    return sorted(
        name for name, count in skewed.counts.items() if count == lowest and not domains[name] & blocked.nodes
    )


def _correction(blocked: Blocked, constraint: Spread, unlabelled: bool) -> dict[str, str]:
    """Settings that keep the constraint's purpose: a key that exists, or not counting nodes that the pod cannot use."""
    if unlabelled:
        meant = names.label_meant(constraint.topology_key, blocked.snapshot.index.labelled)
        return {"topologyKey": meant} if meant else {}
    if len(blocked.held) > 1 or not versions.features(blocked.snapshot.minor).spread_inclusion_policies:
        return {}
    options = {
        ("nodeAffinityPolicy",): replace(constraint, honours_affinity=True),
        ("nodeTaintsPolicy",): replace(constraint, honours_taints=True),
        ("nodeAffinityPolicy", "nodeTaintsPolicy"): replace(constraint, honours_affinity=True, honours_taints=True),
    }
    for keys, changed in options.items():
        spec = replace(
            blocked.pod.spec, spread=tuple(changed if c == constraint else c for c in blocked.pod.spec.spread)
        )
        if (
            changed != constraint
            and not place([replace(p, spec=spec) for p in blocked.pods], blocked.snapshot, blocked.nodes).left
        ):
            return dict.fromkeys(keys, "Honor")
    return {}


def finding(blocked: Blocked, held: Held, growth: Growth) -> Finding:
    context = blocked.context
    found = [r for r in held.rejections if isinstance(r, Skewed | MissingTopologyKey)]
    first = min(found, key=lambda r: isinstance(r, MissingTopologyKey))
    constraint, counts = first.constraint, first.counts if isinstance(first, Skewed) else {}
    unlabelled, written = isinstance(first, MissingTopologyKey), items(context.workload.spec, FIELD)
    setting = _correction(blocked, constraint, unlabelled) if constraint.index < len(written) else {}
    phrase = say(
        "spread.skewed",
        key=constraint.topology_key,
        most=constraint.max_skew,
        counts=[f"{domain}={count}" for domain, count in sorted(counts.items(), key=lambda entry: entry[::-1])],
        empty=empty_domains(blocked, held),
        unlabelled=unlabelled,
        min_domains=constraint.min_domains if len(counts) < constraint.min_domains else 0,
        nominees=blocked.nominees(held.nodes),
        growth=growth,
        setting=setting,
        **blocked.facts,
    )
    changed = [raw | setting if number == constraint.index else raw for number, raw in enumerate(written)]
    edits = (FieldEdit(context.field(FIELD), changed),) if setting else ()
    return Finding(Cause.TOPOLOGY_SPREAD, phrase, context.field(FIELD, constraint.index, *list(setting)[:1]), edits)


def _fixed(snapshot: Snapshot) -> versions.Features | None:
    actual = versions.features(snapshot.minor)
    return None if actual.spread_skips_excluded_nodes else replace(actual, spread_skips_excluded_nodes=True)


def _bug(context: Context, pod: Pod, snapshot: Snapshot, would: Sequence[str]) -> list[Observation]:
    excluded = snapshot.index.everything & ~snapshot.index.selected(pod.spec)
    miscounted = [
        other.name
        for other in snapshot.pods_in(pod.namespace)
        if snapshot.index.has(excluded, other.node) and any(c.selector.matches(other.labels) for c in pod.spec.spread)
    ]
    facts = {"version": snapshot.version, "fixed": FIXED_IN, "pod": pod.name, "node": pod.node, "would": list(would)}
    finding = Finding(Cause.SCHEDULER_BUG, say("spread.bug", miscounted=miscounted, **facts), context.field(FIELD))
    return [context.decided("spread_bug", version=snapshot.version, would=list(would)), finding] if would else []


def bug_blocks(blocked: Blocked) -> tuple[list[Observation], bool]:
    """Only when a fixed scheduler would have placed a pod that this one cannot; with whether it would place all."""
    fixed = _fixed(blocked.snapshot)
    if fixed is None or not blocked.pod.spec.spread:
        return [], False
    outcome = place(blocked.pods, blocked.snapshot, blocked.nodes, features=fixed)
    return _bug(blocked.context, blocked.pod, blocked.snapshot, [pod.node for pod in outcome.placed]), not outcome.left


def bug_misplaced(context: Context, pod: Pod) -> list[Observation]:
    """Replays the pod's placement among the pods that were there before it."""
    live, fixed = context.snapshot, _fixed(context.snapshot)
    if fixed is None or not pod.spec.spread or not pod.uid:
        return []
    when = pod.scheduled or pod.created
    later = [p for p in live.pods_in(pod.namespace) if p.node and (p.scheduled or p.created) >= when]
    peers = [p for p in later if p.key != pod.key and (p.scheduled or p.created) == when]
    fresh, actual = replace(pod, node=""), versions.features(live.minor)
    # Pods bound in the same second came in no known order, so the fault must show with them and without.
    for snapshot in (live.with_pods(peers, drop=later), live.with_pods(drop=later)):
        info = snapshot.nodes[pod.node]
        then, now = (PodTopologySpread(fresh, snapshot, rules).check(info, ()) for rules in (actual, fixed))
        if then or not now:
            return []
    return _bug(
        context, pod, snapshot, live.index.names(Filters(fresh, snapshot, fixed).passing(live.index.everything))
    )
