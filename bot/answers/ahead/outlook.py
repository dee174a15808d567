"""A question about capacity, answered in sentences and in figures."""

from collections.abc import Sequence
from functools import partial, reduce
from operator import and_

from msgspec.structs import replace

from bot.answers import caveats
from bot.answers.ahead import budgets, outage, places, room
from bot.answers.investigation import Investigation
from bot.diagnosis.context import Scope
from bot.errors import InputError
from bot.model import quantity
from bot.model.ahead import Ahead, Outage, Outlook, PoolRoom
from bot.model.diagnosis import Phrase, say
from bot.model.node_index import NodeSet, union
from bot.report.markdown import columns
from bot.report.wording import Worded, Wording, one_line, wording

MOST_TRIED = 12  # nodes or zones, one at a time
MOST_LISTED = 10


def answer(found: Investigation, ahead: Ahead) -> Outlook:
    words, cluster = wording(found.config.report.templates), found.question.cluster
    if found.snapshot is None:
        return Outlook(cluster, None, (words("inquiry.no_cluster", why=found.unreachable),))
    scope = found.scope()
    named = places.resolve(scope, ahead.places)
    if isinstance(named, Phrase):
        return Outlook(cluster, None, (words.sentence(named),))
    if ahead.kind == "replicas":
        return _replicas(words, scope, ahead)
    if ahead.kind == "room":
        return _room(words, scope, ahead, named or _own_pools(scope))
    return _outages(words, scope, ahead, named)


def _said(words: Wording, scope: Scope, phrases: Sequence[Phrase]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(words.sentence, [*phrases, *caveats.limits(replace(scope, release=None))])))


def _outages(words: Wording, scope: Scope, ahead: Ahead, named: dict[str, NodeSet]) -> Outlook:
    is_drain = ahead.kind == "drain"
    # "The workers pool in zone b" is what they share; "node a and node b" is both.
    nodes = (reduce(and_, named.values()) or union(named.values())) if named else scope.index.everything
    cases = {", ".join(named): nodes} if named else {}
    if ahead.each == "zone":
        cases = places.zones(scope)
    elif ahead.each == "node":
        fullest = scope.snapshot.room.emptiest_first(nodes)[::-1]
        cases = {name: scope.index.of([name]) for name in fullest}
    if not cases:
        return Outlook(scope.cluster, None, (words("ahead.which_place", pools=list(scope.pools.by_name)),))

    played = [outage.play(words, scope, *case, is_drain) for case in list(cases.items())[:MOST_TRIED]]
    outages = [one for one, _ in played]
    lines = [line for one in outages for line in _outage_lines(scope, one, is_drain, MOST_LISTED // len(outages))]
    lines += [doubt for _, doubts in played for doubt in doubts][:MOST_LISTED]
    is_unsure = len(cases) > MOST_TRIED or any(line.key == "ahead.at_risk" for line in lines)
    if len(cases) > MOST_TRIED:
        lines.append(say("ahead.not_all_tried", tried=MOST_TRIED, count=len(cases)))
    if is_drain and not scope.snapshot.knows(budgets.KIND):
        lines.append(say("ahead.budgets_unread"))
        is_unsure = True
    if any(one.stranded for one in outages):
        lines.append(say("ahead.no_new_nodes"))
    fails = any(one.stranded or (is_drain and one.budgets) for one in outages)
    rows = [
        [one.place, f"{s.namespace}/{s.workload}", str(s.pods), f"{s.running}/{s.desired}"]
        for one in outages
        for s in one.stranded
    ]
    is_cut = any(len(one.stranded) > MOST_LISTED // len(outages) for one in outages)
    table = columns([["WITHOUT", "WORKLOAD", "STRANDED", "RUNNING"], *rows]) if is_cut else ""
    verdict = False if fails else None if is_unsure else True
    return Outlook(scope.cluster, verdict, _said(words, scope, lines), table, outages=tuple(outages))


def _outage_lines(scope: Scope, one: Outage, is_drain: bool, most: int) -> list[Phrase]:
    return [
        say(
            "ahead.drain" if is_drain else "ahead.loss",
            outage=one,
            cluster=scope.cluster,
            sure=scope.snapshot.knows(budgets.KIND),
        ),
        *(say("ahead.stranded", it=stranded, why=Worded(stranded.why)) for stranded in one.stranded[:most]),
        *(say("ahead.budget", it=budget) for budget in one.budgets[: most or 1]),
    ]


def _replicas(words: Wording, scope: Scope, ahead: Ahead) -> Outlook:
    scalable = list(filter(room.scalable, scope.workloads))[:5]
    if not scalable:
        return Outlook(
            scope.cluster, None, (words("ahead.not_scalable", workloads=[w.title for w in scope.workloads]),)
        )
    lines, counted, fits = [], [], []
    for workload in scalable:
        wanted = ahead.more or max(ahead.total - workload.desired, 0)
        found, remarks = room.replicas(words, scope, workload, wanted)
        fits.append(True if found.more >= (wanted or 1) else None if found.at_least else False)
        lines += [say("ahead.replicas", it=found, wanted=wanted, limit=Worded(found.limit)), *remarks]
        counted.append(found)
    lines += [say("ahead.one_at_a_time")] if len(counted) > 1 else []
    lines += [say("ahead.no_new_nodes")] if not all(found.at_least for found in counted) else []
    verdict = False if False in fits else None if None in fits else True
    return Outlook(scope.cluster, verdict, _said(words, scope, lines), replicas=tuple(counted))


def _own_pools(scope: Scope) -> dict[str, NodeSet]:
    """Those that the release can use, if the question is about one; else all."""
    usable = union(scope.of(workload).own_pool for workload in scope.workloads)
    return {name: nodes for name, nodes in scope.pools.by_name.items() if nodes & usable or not usable}


def _room(words: Wording, scope: Scope, ahead: Ahead, named: dict[str, NodeSet]) -> Outlook:
    try:
        requests = {resource: quantity.parse(amount) for resource, amount in ahead.requests.items()}
    except ValueError as error:
        raise InputError(str(error)) from None
    pools = [room.pool(scope, name, nodes, requests) for name, nodes in named.items()]
    pools.sort(key=lambda pool: (not pool.usable, min(_free_share(pool, "cpu"), _free_share(pool, "memory"))))
    asked = [f"{resource}: {amount}" for resource, amount in ahead.requests.items()]
    fitting = [pool for pool in pools if pool.fitting]
    if requests:
        in_all = [pool.name for pool in pools if all(pool.free[name] >= amount for name, amount in requests.items())]
        lines = [say("ahead.room_for", asked=asked, pools=pools, fitting=fitting, in_all=in_all)]
    else:
        lines = [say("ahead.room", cluster=scope.cluster, pools=len(pools))]
    for pool in pools if len(pools) <= 3 else ():
        scarce = min(("cpu", "memory"), key=partial(_free_share, pool))
        users = [(name, _rounded(scarce, amount)) for name, amount in room.heaviest(scope, named[pool.name], scarce)]
        lines.append(say("ahead.pool", it=pool, scarce=scarce, users=users, **_amounts(pool)))
    verdict = bool(fitting) if requests else True
    table = _table(pools) if len(pools) > 3 else ""
    return Outlook(scope.cluster, verdict, _said(words, scope, lines), table, pools=tuple(pools))


def _free_share(pool: PoolRoom, resource: str) -> float:
    return pool.free[resource] / (pool.allocatable[resource] or 1)


def _rounded(resource: str, amount: int) -> str:
    """Down, so that what is said to be free is."""
    if quantity.is_bytes(resource):
        return f"{amount * 10 // (1000 * 2**30) / 10:g}Gi"
    return f"{amount // 10 / 100:g}"


def _amounts(pool: PoolRoom) -> dict[str, dict[str, str]]:
    parts = {"free": pool.free, "total": pool.allocatable, "largest": pool.largest}
    return {part: {name: _rounded(name, amount) for name, amount in own.items()} for part, own in parts.items()}


def _table(pools: list[PoolRoom]) -> str:
    resources = list(dict.fromkeys(name for pool in pools for name in pool.free))
    rows = [["POOL", "NODES", *(f"FREE {name.rpartition('/')[2].upper()}" for name in resources), "MOST ON A NODE"]]
    for pool in pools:
        free, total, largest = _amounts(pool).values()
        nodes = str(pool.nodes) if pool.usable == pool.nodes else f"{pool.usable} of {pool.nodes}"
        amounts = (f"{free[name]} of {total[name]}" if name in free else "-" for name in resources)
        rows.append([one_line(pool.name, 40), nodes, *amounts, f"{largest['cpu']} / {largest['memory']}"])
    return columns(rows)
