"""After upstream's structured allocator: the devices that some claims would get on a node, or why they get none."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from bot.model.objects import Node
from bot.model.raw import dig, items
from bot.model.snapshot import Snapshot
from bot.scheduler.devices import capacity, catalog, cel, holdings, search
from bot.scheduler.devices.catalog import Device, Pool, Reach
from bot.scheduler.devices.requests import Ask, Choice
from bot.scheduler.versions import Features

MOST_STEPS = 20_000  # for one pod, on all nodes together
# What can rule a device out, in the order in which it is asked. From "pool" on, the device is of the right sort.
Stage = Literal["class", "selector", "size", "pool", "taint", "taken", "full", "counters"]
STAGES: tuple[Stage, ...] = ("class", "selector", "size", "pool", "taint", "taken", "full", "counters")
WRONG_SORT = STAGES[:3]


class Obstacle(Struct, frozen=True):
    stage: Stage
    detail: Any = None  # the expression, the capacity's or counter's name, the pool's fault, or the taint and its rule
    failure: cel.Failure | None = None  # when the expression gave no result


class Grant(Struct, frozen=True):
    claim: int  # a position among the asks, here and below
    choice: Choice
    device: Device


class Allocated(Struct, frozen=True):
    grants: tuple[Grant, ...]


class Short(Struct, frozen=True):
    """At `stage` too few devices are left for a request. With none, the requests fail only together."""

    claim: int
    request: tuple[Choice, ...]
    stage: Stage | None


class Aborted(Struct, frozen=True):
    """An error, which ends the scheduler's attempt on every node."""

    claim: int
    choice: Choice
    why: Literal["selector", "incomplete", "invalid", "constraint", "too_many"]
    device: Device | None = None
    obstacle: Obstacle | None = None


class Undecided(Struct, frozen=True):
    why: Literal["search", "selector", "feature", "unread"]
    detail: str = ""


Outcome = Allocated | Short | Aborted | Undecided
_Judged = dict[Choice, list[Obstacle | None]]  # for each device in reach


class Allocator:
    def __init__(self, snapshot: Snapshot, features: Features) -> None:
        self.catalog, self.holdings, self.features = catalog.of(snapshot), holdings.of(snapshot), features
        self._steps: dict[search.Problem, int] = {}
        self._spent = 0
        self._left: dict[Pool, catalog.Counters] = {}

    def chain(self, choice: Choice) -> tuple[str, ...]:
        return self.catalog.selectors.get(choice.device_class, ()) + choice.selectors

    def can_abort(self, choice: Choice) -> bool:
        """False when it gives an error on no node, which is quicker to know than each node's outcome."""
        return choice.count is None or self.catalog.has_invalid_pool or self.catalog.can_fail(self.chain(choice))

    def counters_left(self, pool: Pool) -> catalog.Counters:
        if pool not in self._left:
            left = self._left[pool] = dict(pool.counters)
            for key, amount in (item for d in pool.devices if d.id in self.holdings for item in d.consumes.items()):
                left[key] = left.get(key, 0) - amount
        return self._left[pool]

    def capacity_left(self, device: Device, name: str) -> int:
        used = sum(dict(hold.share or ()).get(name, 0) for hold in self.holdings.get(device.id, ()))
        return capacity.total(device.raw, name) - used

    def obstacle(self, choice: Choice, device: Device) -> Obstacle | None:
        """What keeps this device from serving the request, whatever else the pod asks for."""
        chain = self.chain(choice)
        for position, expression in enumerate(chain):
            if (result := device.matches(expression)) is not True:
                stage: Stage = "class" if position < len(chain) - len(choice.selectors) else "selector"
                return Obstacle(stage, expression, result or None)
        consumed = capacity.consumed(device.raw, dict(choice.capacity)) if choice.capacity or device.shared else {}
        if isinstance(consumed, str):
            return Obstacle("size", consumed)
        if self.features.skips_unsound_device_pools and device.pool.fault:
            return Obstacle("pool", device.pool.fault)
        for taint, rule in self.catalog.taints(device):
            if taint.repels and not any(toleration.tolerates(taint) for toleration in choice.tolerations):
                return Obstacle("taint", (taint, rule))
        holds = self.holdings.get(device.id, ())
        if not choice.admin and any(hold.share is None for hold in holds):
            return Obstacle("taken")
        for name, amount in consumed.items() if device.shared else ():
            if amount > self.capacity_left(device, name):
                return Obstacle("full", name)
        for key, amount in () if holds and device.shared else device.consumes.items():
            if amount > self.counters_left(device.pool).get(key, amount):
                return Obstacle("counters", key)
        return None

    def allocate(self, asks: tuple[Ask, ...], node: Node) -> Outcome:
        """The outcome is kept for as long as the devices in reach have the same holders."""
        reach = self.catalog.reach(node)
        key, held = (asks, self.features), list(map(self.holdings.get, reach.watched))
        known = reach.remembered.get(key)
        if known is None or known[0] != held:
            if len(reach.remembered) > 32:
                reach.remembered.clear()
            known = reach.remembered[key] = held, self._allocate(asks, reach)
        outcome: Outcome = known[1]
        return outcome

    def _allocate(self, asks: tuple[Ask, ...], reach: Reach) -> Outcome:
        requests = [(claim, request) for claim, ask in enumerate(asks) for request in ask.requests]
        judged = {
            choice: [self.obstacle(choice, device) for device in reach.devices]
            for ask in asks
            for choice in ask.choices
        }
        if stop := next(_unknowns(asks, reach, judged), None) or next(self._errors(asks, reach, judged), None):
            return stop
        for position, (claim, request) in enumerate(requests):
            stages = [_runs_out(choice, judged[choice]) for choice in request]
            if all(stages):
                short = Short(claim, request, max(filter(None, stages), key=STAGES.index))
                return self._failed_selector(requests[: position + 1], reach, judged, None) or short
        problem = self._problem(asks, reach, judged)
        if self._spent > MOST_STEPS and problem not in self._steps:
            return Undecided("search")
        picks, steps = search.solve(problem)
        self._spent += 0 if problem in self._steps else steps
        self._steps[problem] = steps
        if picks == "gave up":
            return Undecided("search")
        if failed := self._failed_selector(requests, reach, judged, picks):
            return failed
        if picks is None:
            return Short(*next((own for own in requests if asks[own[0]].constraints), requests[0]), None)
        chosen = zip(requests, picks, strict=True)
        return Allocated(
            tuple(Grant(claim, own[number], reach.devices[at]) for (claim, own), (number, ats) in chosen for at in ats)
        )

    def _errors(self, asks: tuple[Ask, ...], reach: Reach, judged: _Judged) -> Iterator[Aborted]:
        """A request for all devices must know them all, and may not leave one out."""
        for device in () if self.features.skips_unsound_device_pools else reach.devices:
            if device.pool.fault == "invalid":
                yield from (Aborted(0, choice, "invalid", device) for choice in judged)
        for claim, ask in enumerate(asks):
            if sum(min(choice.count or 0 for choice in request) for request in ask.requests) > search.MOST_DEVICES:
                yield Aborted(claim, ask.choices[0], "too_many")
            for choice in (choice for choice in ask.choices if choice.count is None):
                for device, obstacle in zip(reach.devices, judged[choice], strict=True):
                    if device.pool.fault:
                        yield Aborted(
                            claim, choice, "invalid" if device.pool.fault == "invalid" else "incomplete", device
                        )
                    elif obstacle and obstacle.failure:
                        yield Aborted(claim, choice, "selector", device, obstacle)
                free = [device for device, obstacle in zip(reach.devices, judged[choice], strict=True) if not obstacle]
                for rule in (rule for rule in ask.constraints if rule.covers(choice)):
                    values = {device.attribute(rule.attribute) for device in free}
                    is_broken = None in values or len(values) != (len(free) if rule.distinct else 1)
                    if is_broken and not _runs_out(choice, judged[choice]):
                        yield Aborted(claim, choice, "constraint", free[-1])

    def _failed_selector(
        self, requests: list[tuple[int, tuple[Choice, ...]]], reach: Reach, judged: _Judged, picks: search.Picks | None
    ) -> Aborted | None:
        """Upstream runs selectors on the free devices in order, so it meets an error only before it has enough."""
        for position, (claim, request) in enumerate(requests):
            number, chosen = picks[position] if picks else (len(request), ())
            for tried, choice in enumerate(request[: number + 1]):
                for at, obstacle in enumerate(judged[choice][: chosen[-1] if tried == number else None]):
                    device = reach.devices[at]
                    if (
                        obstacle
                        and obstacle.failure
                        and (choice.admin or device.shared or device.id not in self.holdings)
                    ):
                        return Aborted(claim, choice, "selector", device, obstacle)
        return None

    def _problem(self, asks: tuple[Ask, ...], reach: Reach, judged: _Judged) -> search.Problem:
        rules = [(claim, rule) for claim, ask in enumerate(asks) for rule in ask.constraints]
        positions: dict[object, int] = {}
        stocks: list[int] = []
        numbers: dict[object, int] = {}

        def stock(key: object, left: int) -> int:
            if positions.setdefault(key, len(stocks)) == len(stocks):
                stocks.append(left)
            return positions[key]

        def unit(device: Device) -> search.Unit:
            pool, is_counted = device.pool, device.shared and device.id in self.holdings
            counters = tuple(
                (stock((pool, key), self.counters_left(pool).get(key, amount)), amount)
                for key, amount in (() if is_counted else device.consumes.items())
            )
            values = (device.attribute(rule.attribute) for _, rule in rules)
            return search.Unit(
                device.shared, counters, tuple(v and numbers.setdefault(v, len(numbers)) for v in values)
            )

        def draws(choice: Choice, device: Device) -> search.Draws:
            consumed = capacity.consumed(device.raw, dict(choice.capacity)) if device.shared else {}
            assert not isinstance(consumed, str)
            return tuple((stock((device, name), self.capacity_left(device, name)), n) for name, n in consumed.items())

        def option(claim: int, choice: Choice) -> search.Option:
            free = [] if _runs_out(choice, judged[choice]) else [at for at, o in enumerate(judged[choice]) if not o]
            own = tuple(number for number, (of, rule) in enumerate(rules) if of == claim and rule.covers(choice))
            offers = tuple((at, draws(choice, reach.devices[at])) for at in free)
            return search.Option(claim, choice.count or len(free), choice.admin, own, offers)

        requests = tuple(
            tuple(option(claim, choice) for choice in own) for claim, ask in enumerate(asks) for own in ask.requests
        )
        units = tuple(map(unit, reach.devices))
        return search.Problem(requests, units, tuple(stocks), tuple(rule.distinct for _, rule in rules))


def _runs_out(choice: Choice, obstacles: list[Obstacle | None]) -> Stage | None:
    """The stage after which too few devices are left."""
    stages, left = [obstacle.stage for obstacle in obstacles if obstacle], len(obstacles)
    for stage in STAGES:
        lost = stages.count(stage)
        left -= lost
        # A shared device that is full does not count among "all".
        if left < (choice.count or 1) or (lost and choice.count is None and stage not in (*WRONG_SORT, "full")):
            return stage
    return None


def _unknowns(asks: tuple[Ask, ...], reach: Reach, judged: _Judged) -> Iterator[Undecided]:
    for choice, obstacles in judged.items():
        if choice.derives:
            yield Undecided("feature", "DRADerivedAttributes")
        for device, obstacle in zip(reach.devices, obstacles, strict=True):
            if obstacle and obstacle.failure and obstacle.failure.ours:
                yield Undecided("selector", obstacle.detail)
            elif obstacle is None or obstacle.failure:
                yield from (Undecided("feature", gate) for gate in _unmodelled(device, asks, obstacle))


def _unmodelled(device: Device, asks: tuple[Ask, ...], obstacle: Obstacle | None) -> Iterator[str]:
    """The gates, all off by default, that bear on a device which the pod might get."""
    read = [device.attribute(rule.attribute) for ask in asks for rule in ask.constraints]
    if any(value and isinstance(value[1], tuple) for value in (device.values.values() if obstacle else read)):
        yield "DRAListTypeAttributes"
    if dig(device.raw, "nodeAllocatableResources") or dig(device.raw, "nodeAllocatableResourceMappings"):
        yield "DRANodeAllocatableResources"
    if any(one.get("compatibilityGroups") for one in items(device.raw, "consumesCounters")):
        yield "DRADeviceCompatibilityGroups"
