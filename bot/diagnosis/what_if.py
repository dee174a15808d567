"""Follow-ups that run the filters: "why not this node?" and "what if ...?"."""

from itertools import cycle, islice

from bot.diagnosis import names, pool_table, replicas, simulation, verify
from bot.diagnosis.blockers import describe
from bot.diagnosis.case import Subject
from bot.diagnosis.pools import is_pool_key, means_out_of_use, toleration_for
from bot.model import podspec, quantity
from bot.model.diagnosis import Edit, Phrase, say
from bot.model.question import WhatIf
from bot.model.raw import items, mapping
from bot.model.selectors import Taint
from bot.model.snapshot import NodeInfo
from bot.scheduler.judge import Judge

MOST_NEW_NODES = 1000


def _nodes_named(subject: Subject, typed: str) -> tuple[str, list[str]]:
    pools, typed = subject.pools, typed.lower()
    if typed in subject.snapshot.nodes:
        return typed, [typed]
    if pool := next((label for label in pools.members if names.stem(label.name) == names.stem(typed)), None):
        return pool.name, pools.members[pool]
    partial = [name for name in subject.snapshot.nodes if typed in name]
    return (partial[0], partial) if len(partial) == 1 else (typed, [])


def _unknown(subject: Subject, typed: str) -> Phrase:
    nearest = names.nearest(typed, [*subject.pools.by_name, *subject.snapshot.nodes])
    return say("inquiry.unknown_place", typed=typed, nearest=nearest)


def why_not(subject: Subject, typed: str) -> list[Phrase]:
    name, nodes = _nodes_named(subject, typed)
    if not nodes:
        return [_unknown(subject, typed)]
    pod = subject.unscheduled[0] if subject.unscheduled else replicas.model(subject, subject.live_template)
    verdicts = Judge(pod, subject.snapshot).verdicts(nodes)
    lines = [
        say(
            "inquiry.why_not",
            workload=subject.title,
            place=name,
            nodes=len(nodes),
            fitting=list(verdicts.values()).count([]),
        )
    ]
    lines += [
        say("inquiry.node", node=node, blockers=[describe(r) for r in found])
        for node, found in list(verdicts.items())[:5]
    ]
    return lines + ([say("inquiry.in_all", blockers=pool_table.tally(verdicts.values()))] if len(nodes) > 5 else [])


def what_if(subject: Subject, wish: WhatIf) -> list[Phrase]:
    """The question's change alone is made, so whatever else is wrong still shows."""
    trial = _Trial(subject, wish)
    refusal = trial.resize() or trial.tolerate() or trial.move() or trial.grow()
    return [refusal] if refusal else trial.outcome()


class _Trial:
    """Each part of the wish is taken in by one method, which says why if it cannot be."""

    def __init__(self, subject: Subject, wish: WhatIf) -> None:
        self.subject, self.wish = subject, wish
        self.pool = list(subject.nodes)
        self.edits: list[Edit] = []
        self.tolerated: list[Taint] = []
        self.added: list[NodeInfo] = []
        self.said: list[Phrase] = []

    def resize(self) -> Phrase | None:
        containers = podspec.containers(self.subject.template.spec)
        for resource, amount in self.wish.requests.items():
            try:
                wanted = quantity.parse(amount)
                container = max(containers, key=lambda c: podspec.container_requests(c)[resource])
                limit = podspec.amounts(mapping(container, "resources", "limits")).get(resource, wanted)
            except ValueError as error:
                return say("inquiry.bad_quantity", error=str(error))
            name, sides = container.get("name"), ("requests", "limits") if wanted > limit else ("requests",)
            self.edits += [Edit(f"resources/{name}", amount, (side, resource)) for side in sides]
            self.said.append(say("inquiry.with_request", resource=resource, amount=amount, container=name))
        return None

    def tolerate(self) -> Phrase | None:
        if not self.wish.tolerate:
            return None
        word, pools = self.wish.tolerate.lower(), self.subject.pools
        matching = sorted(t for t in pools.taints if t.repels and word in str(t).lower())
        exact = [t for t in matching if word in (t.value.lower(), f"{t.key}={t.value}".lower())]
        self.tolerated = [t for t in exact or matching if pools.code_of(t) == "taint" and not means_out_of_use(t)]
        if not self.tolerated:
            return say("inquiry.no_such_taint", word=self.wish.tolerate, states=[str(t) for t in matching])
        self.said.append(say("inquiry.with_toleration", taints=[str(t) for t in self.tolerated]))
        return None

    def move(self) -> Phrase | None:
        """With nodes to add, the pool only says where they go."""
        subject = self.subject
        if not self.wish.pool:
            return None
        name, self.pool = _nodes_named(subject, self.wish.pool)
        if not self.pool:
            return _unknown(subject, self.wish.pool)
        if not self.wish.add_nodes and (label := subject.pools.label_of(subject.snapshot.nodes[self.pool[0]].node)):
            kept = {k: v for k, v in mapping(subject.template.spec, "nodeSelector").items() if not is_pool_key(k)}
            self.edits.append(Edit("nodeSelector", kept | {label.key: label.value}))
            self.tolerated += subject.pools.common_fences(self.pool)
            self.said.append(say("inquiry.with_pool", pool=name))
        return None

    def grow(self) -> Phrase | None:
        snapshot, typed, count = self.subject.snapshot, self.wish.zone, min(self.wish.add_nodes, MOST_NEW_NODES)
        if not count:
            return None
        if not self.pool:
            return say("inquiry.no_pool")
        known = sorted({info.node.zone for info in snapshot.nodes.values()})
        named = [next((zone for zone in known if zone.endswith(typed)), typed)] if typed else []
        shapes = simulation.healthy_shapes(snapshot, self.pool, named)
        zones = named or list(shapes)
        self.added = [simulation.new_node(shapes[zone], zone, n) for n, zone in enumerate(islice(cycle(zones), count))]
        pool = self.subject.pools.title(self.pool)
        self.said.append(say("inquiry.with_nodes", count=count, pool=pool, zones=zones[:count]))
        return None

    def outcome(self) -> list[Phrase]:
        subject, present, count = self.subject, self.subject.snapshot.nodes, self.wish.replicas
        if self.tolerated:
            added = [toleration_for(taint) for taint in self.tolerated]
            self.edits.append(Edit("tolerations", items(subject.template.spec, "tolerations") + added))
        if count is not None:
            self.said.append(say("inquiry.with_replicas", count=count))
        template, new = subject.template.edited(self.edits), [info.node.name for info in self.added]
        subject.snapshot = subject.snapshot.changed(nodes=self.added)
        own_first = list(dict.fromkeys([*self.pool, *new, *present]))
        if self.edits or count is not None or not subject.unscheduled:
            outcome = verify.place_all(subject, template, own_first, count)
            before = subject.snapshot.changed(remove=subject.workload.pods)
        else:
            missing = replicas.missing(subject, template)
            outcome, before = simulation.place(missing.pods, missing.snapshot, own_first), missing.snapshot
        landed = {pod.node for pod in outcome.placed}
        summary = say(
            "inquiry.outcome",
            changes=self.said,
            fit=len(outcome.placed),
            wanted=len(outcome.placed) + len(outcome.left),
            pools=subject.pools.title(landed & present.keys() or self.pool[:1]) if landed else "",
            foreign=bool(subject.nodes) and not landed <= {*subject.nodes, *new},
            doubt=subject.doubt,
        )
        if outcome.complete:
            return [summary]
        verdicts = Judge(outcome.left[0], before.changed(add=outcome.placed)).verdicts(self.pool + new or None)
        return [summary, say("inquiry.still", blockers=pool_table.tally(verdicts.values()))]
