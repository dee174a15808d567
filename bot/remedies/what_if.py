"""Follow-ups that run the filters or a simulation: "why not this node?" and "what if ...?"."""

import re
from collections.abc import Sequence
from itertools import cycle, islice

from bot.diagnosis import pool_table
from bot.diagnosis.blockers import describe, distinct
from bot.diagnosis.context import Context
from bot.diagnosis.diagnose import Examined
from bot.inventory import names
from bot.inventory.labels import is_pool_key
from bot.inventory.taints import means_out_of_use, toleration_for
from bot.model import podspec, quantity
from bot.model.changes import Apply
from bot.model.diagnosis import Phrase, say
from bot.model.fields import FieldEdit
from bot.model.node_index import NodeSet
from bot.model.objects import ZONE
from bot.model.question import HALF, WhatIf
from bot.model.raw import items, mapping
from bot.model.selectors import Taint
from bot.model.snapshot import NodeInfo
from bot.remedies import steps
from bot.remedies.merge import Merge, Merger
from bot.remedies.proof import Proof, prove
from bot.scheduler.filters import Filters
from bot.simulation import new_nodes

MOST_NEW_NODES = 1000


def nodes_named(context: Context, typed: str) -> tuple[str, NodeSet]:
    pools, typed = context.pools, typed.lower()
    if typed in context.snapshot.nodes:
        return typed, context.index.of([typed])
    if pool := next((label for label in pools.members if names.stem(label.name) == names.stem(typed)), None):
        return pool.name, pools.members[pool]
    zones = context.index.labelled.get(ZONE, {})
    if len(meant := [zone for zone in zones if re.search(rf"(?<![a-z]){re.escape(typed)}$", zone)]) == 1:
        return meant[0], zones[meant[0]]
    partial = [name for name in context.snapshot.nodes if typed in name]
    return (partial[0], context.index.of(partial)) if len(partial) == 1 else (typed, 0)


def _unknown(context: Context, typed: str) -> Phrase:
    nearest = names.nearest(typed, [*context.pools.by_name, *context.snapshot.nodes])
    return say("inquiry.unknown_place", typed=typed, nearest=nearest)


def why_not(context: Context, typed: str) -> list[Phrase]:
    name, nodes = nodes_named(context, typed)
    if not nodes:
        return [_unknown(context, typed)]
    filters, count = context.filters, nodes.bit_count()
    lines = [
        say(
            "inquiry.why_not",
            workload=context.title,
            place=name,
            nodes=count,
            fitting=filters.passing(nodes).bit_count(),
        )
    ]
    for node, found in filters.verdicts(context.index.names(nodes)[:5]).items():
        lines.append(say("inquiry.node", node=node, blockers=list(map(describe, distinct(found)))))
    return lines + ([say("inquiry.in_all", blockers=pool_table.tally(filters.groups(nodes)))] if count > 5 else [])


def what_if(merger: Merger, examined: Sequence[Examined], wish: WhatIf) -> list[Phrase]:
    """About the first workload. The question's change alone is made, so whatever else is wrong still shows."""
    trial = _Trial(examined[0], wish)
    if refusal := trial.resize() or trial.tolerate() or trial.move() or trial.grow():
        return [refusal]
    edits, workload, target = trial.all_edits(), trial.context.workload, examined[0].findings.target
    ready = steps.Prepared(Merge((Apply(workload.resource),)))
    if edits:
        ready = steps.prepare(merger, edits, steps.patch(merger.scope, edits) or (), {workload.key: target})
    grown = merger.scope.snapshot.with_nodes(trial.added).index.of(info.node.name for info in trial.added)
    changes = (*map(Apply, trial.added), *ready.merge.changes)
    proof = prove(merger.scope, changes, {workload.key: target and target | grown}, examined, ready.merge.gaps)
    summary = say(
        "inquiry.outcome",
        changes=trial.said,
        fit=proof.fit,
        wanted=proof.wanted,
        pools=trial.context.pools.title(trial.pool) if wish.pool and not proof.fit else proof.pool,
        obstacle=proof.obstacle and _without_count(proof.obstacle),
    )
    after = proof.settled.workloads[workload.key]
    old = [pod for pod in after.placed if not after.is_current(pod)]
    stalled = [say("inquiry.stalled", old=len(old))] if old and proof.fit < proof.wanted else []
    return [summary, *stalled, *ready.merge.then, *_still_in_the_way(proof, trial.context, trial.pool | grown)]


def _without_count(obstacle: Phrase) -> Phrase:
    """A cause counts the pods that would fit were the old ones gone. The simulation, which rolls out, has its own."""
    facts = {name: _without_count(fact) if isinstance(fact, Phrase) else fact for name, fact in obstacle.facts.items()}
    return Phrase(obstacle.key, facts | {"fit": 0, "wanted": 0} if {"fit", "wanted"} <= set(facts) else facts)


def _still_in_the_way(proof: Proof, context: Context, pool: NodeSet) -> list[Phrase]:
    snapshot = proof.settled.snapshot
    left = [pod for pod in proof.settled.workloads[context.workload.key].current if not pod.node]
    groups = Filters(left[0], snapshot).groups(pool or snapshot.index.everything) if left else []
    return [say("inquiry.still", blockers=pool_table.tally(groups))] if groups else []


class _Trial:
    """Each part of the wish is taken in by one method, which says why if it cannot be."""

    def __init__(self, examined: Examined, wish: WhatIf) -> None:
        self.context, self.wish, self.pool = examined.context, wish, examined.findings.target
        self.edits: list[FieldEdit] = []
        self.tolerated: list[Taint] = []
        self.added: list[NodeInfo] = []
        self.said: list[Phrase] = []

    def resize(self) -> Phrase | None:
        workload = self.context.workload
        for resource, amount in self.wish.requests.items():
            try:
                container = max(
                    podspec.containers(workload.spec), key=lambda c: podspec.container_requests(c)[resource]
                )
                if amount == HALF:
                    amount = quantity.show(resource, podspec.container_requests(container)[resource] // 2)
                wanted = quantity.parse(amount)
                limit = podspec.amounts(mapping(container, "resources", "limits")).get(resource, wanted)
            except ValueError as error:
                return say("inquiry.bad_quantity", error=str(error))
            name, sides = str(container.get("name")), ("requests", "limits") if wanted > limit else ("requests",)
            self.edits += [
                FieldEdit(workload.container_field(name, "resources", side, resource), amount) for side in sides
            ]
            self.said.append(say("inquiry.with_request", resource=resource, amount=amount, container=name))
        return None

    def tolerate(self) -> Phrase | None:
        if not self.wish.tolerate:
            return None
        word, pools = self.wish.tolerate.lower(), self.context.pools
        matching = sorted(t for t in self.context.index.tainted if t.repels and word in str(t).lower())
        exact = [t for t in matching if word in (t.value.lower(), f"{t.key}={t.value}".lower())]
        near = [t for t in matching if self.context.index.tainted[t] & self.pool]  # every pool may use that key
        self.tolerated = [t for t in exact or near or matching if pools.is_pool_taint(t) and not means_out_of_use(t)]
        if not self.tolerated:
            return say("inquiry.no_such_taint", word=self.wish.tolerate, states=[str(t) for t in matching])
        self.said.append(say("inquiry.with_toleration", taints=[str(t) for t in self.tolerated]))
        return None

    def move(self) -> Phrase | None:
        """With nodes to add, the pool only says where they go."""
        context = self.context
        if not self.wish.pool:
            return None
        name, self.pool = nodes_named(context, self.wish.pool)
        if not self.pool:
            return _unknown(context, self.wish.pool)
        if not self.wish.add_nodes and (label := context.pools.label_of(context.index.first(self.pool))):
            kept = {k: v for k, v in mapping(context.workload.spec, "nodeSelector").items() if not is_pool_key(k)}
            self.edits.append(FieldEdit(context.field("nodeSelector"), kept | {label.key: label.value}))
            self.tolerated += context.pools.common_taints(self.pool)
            self.said.append(say("inquiry.with_pool", pool=name))
        return None

    def grow(self) -> Phrase | None:
        snapshot, typed, count = self.context.snapshot, self.wish.zone, min(self.wish.add_nodes, MOST_NEW_NODES)
        if not count:
            return None
        if not self.pool:
            return say("inquiry.no_pool")
        known = sorted({info.node.zone for info in snapshot.nodes.values()})
        named = [next((zone for zone in known if zone.endswith(typed)), typed)] if typed else []
        shapes = new_nodes.shapes(snapshot, self.pool, named)
        zones = named or list(shapes)
        self.added = [new_nodes.new_node(shapes[zone], zone, n) for n, zone in enumerate(islice(cycle(zones), count))]
        self.said.append(
            say("inquiry.with_nodes", count=count, pool=self.context.pools.title(self.pool), zones=zones[:count])
        )
        return None

    def all_edits(self) -> list[FieldEdit]:
        workload, edits = self.context.workload, list(self.edits)
        if self.tolerated:
            tolerations = items(workload.spec, "tolerations") + [toleration_for(taint) for taint in self.tolerated]
            edits.append(FieldEdit(workload.field("tolerations"), tolerations))
        if self.wish.replicas is not None:
            key = "parallelism" if workload.runs_to_completion else "replicas"
            edits.append(FieldEdit(workload.own_field("spec", key), self.wish.replicas))
            self.said.append(say("inquiry.with_replicas", count=self.wish.replicas))
        return edits
