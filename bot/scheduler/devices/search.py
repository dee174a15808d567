"""The backtracking search for devices that serve all of a pod's requests at once.

A problem holds numbers and no names, so nodes that are built and used alike pose the same one, and it is solved once.
Unlike upstream's search, this one does not try a device after an interchangeable one has failed in its place.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from msgspec import Struct

MOST_DEVICES = 32  # of one claim
MOST_STEPS = 10_000  # for one problem
Draws = tuple[tuple[int, int], ...]  # each a position in `Problem.stocks`, and an amount


class Option(Struct, frozen=True):
    """One way to serve a request."""

    claim: int
    count: int
    admin: bool
    constraints: tuple[int, ...]
    offers: tuple[tuple[int, Draws], ...]  # the devices that would do, with the capacity that each would give


class Unit(Struct, frozen=True):
    """A device."""

    shared: bool
    counters: Draws  # which its first user takes
    values: tuple[int | None, ...]  # of each constraint's attribute


class Problem(Struct, frozen=True, cache_hash=True):
    requests: tuple[tuple[Option, ...], ...]
    units: tuple[Unit, ...]
    stocks: tuple[int, ...]  # what is left of each counter and capacity
    distinct: tuple[bool, ...]  # for each constraint: whether the values must differ, or must be equal


Picks = tuple[tuple[int, tuple[int, ...]], ...]  # for each request, its option and devices


class _OutOfStepsError(Exception):
    pass


class _Search:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.steps = problem, 0
        self.stocks = list(problem.stocks)
        self.users: list[list[int]] = [[] for _ in problem.units]  # the claims that have each device
        self.values: list[list[int | None]] = [[] for _ in problem.distinct]
        self.dead_ends: set[object] = set()
        offers = [dict(option.offers) for request in problem.requests for option in request]
        likeness: dict[object, int] = {}
        self.likeness = [
            likeness.setdefault((unit, *(offered.get(at) for offered in offers)), at)
            for at, unit in enumerate(problem.units)
        ]

    def requests(self, position: int, size: tuple[int, int]) -> Picks | None:
        """`size` is the claim of the last request, and the number of devices that it has so far."""
        if position == len(self.problem.requests):
            return ()
        state = position, size, *map(tuple, self.users), *map(frozenset, self.values), *self.stocks
        if state in self.dead_ends:
            return None
        self.dead_ends.add(state)  # a success ends the search
        for number, option in enumerate(self.problem.requests[position]):
            total = option.count + (size[1] if size[0] == option.claim else 0)
            for devices in self.devices(option, option.count, 0) if option.count and total <= MOST_DEVICES else ():
                if (rest := self.requests(position + 1, (option.claim, total))) is not None:
                    return ((number, devices), *rest)
        return None

    def devices(self, option: Option, count: int, start: int) -> Iterator[tuple[int, ...]]:
        """Each set of devices counts as taken until the next is asked for."""
        if not count:
            yield ()
            return
        tried = set()
        for position in range(start, len(option.offers) - count + 1):
            at, capacity = option.offers[position]
            unit, users = self.problem.units[at], self.users[at]
            if (state := (self.likeness[at], *users)) in tried:
                continue
            tried.add(state)
            self.steps += 1
            if self.steps > MOST_STEPS:
                raise _OutOfStepsError
            draws = capacity + (() if users and unit.shared else unit.counters)
            if self._may_take(option, unit, users) and all(self.stocks[stock] >= amount for stock, amount in draws):
                self._take(option, at, draws)
                for rest in self.devices(option, count - 1, position + 1):
                    yield (at, *rest)
                self._give_back(option, at, draws)

    def _may_take(self, option: Option, unit: Unit, users: list[int]) -> bool:
        if users and not unit.shared and (not option.admin or option.claim in users):
            return False
        for constraint in option.constraints:
            value, chosen = unit.values[constraint], self.values[constraint]
            if value is None or (chosen and (value in chosen) == self.problem.distinct[constraint]):
                return False
        return True

    def _take(self, option: Option, at: int, draws: Draws) -> None:
        self.users[at].append(option.claim)
        for stock, amount in draws:
            self.stocks[stock] -= amount
        for constraint in option.constraints:
            self.values[constraint].append(self.problem.units[at].values[constraint])

    def _give_back(self, option: Option, at: int, draws: Draws) -> None:
        self.users[at].pop()
        for stock, amount in draws:
            self.stocks[stock] += amount
        for constraint in option.constraints:
            self.values[constraint].pop()


@lru_cache(maxsize=512)
def solve(problem: Problem) -> tuple[Picks | Literal["gave up"] | None, int]:
    """With the number of steps that it took."""
    search = _Search(problem)
    try:
        return search.requests(0, (-1, 0)), search.steps
    except _OutOfStepsError:
        return "gave up", search.steps
