"""Puts a solver together for one release."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bot.model.raw import KeyPath, Raw, walk
from bot.sources.checkout import Checkout
from bot.sources.discovery.inventory import Found
from bot.sources.experiment import reach
from bot.sources.experiment.homes import Home
from bot.sources.experiment.solver import Proposal, Solver, Surroundings
from bot.sources.experiment.tracer import Tracer, texts_of
from bot.sources.view import File, View

_SCHEDULING = re.compile(r"(?i)(nodeselector|tolerations|affinity|topologyspreadconstraints|resources|class(name)?)$")


def solver_for(
    checkout: Checkout,
    found: Found,
    produce: Callable[[View], Raw],
    declared: Callable[[dict[File, str], KeyPath], list[Home]],
    new_patch: Callable[[KeyPath, Any, Any], Proposal],
) -> Solver:
    output = produce(view := checkout.view())
    texts = texts_of(view, view.files_read())
    tracer = Tracer(texts, output, lambda edits: produce(checkout.view(edits)), _scheduling(output))
    surroundings = Surroundings(
        found.install.files,
        partial(declared, tracer.texts),
        new_patch,
        lambda file: len({user.cluster for user in checkout.inventory.users.get(file, ())}),
        lambda edits: bool(reach.of_edits(checkout, found, edits)),
        checkout.edited,
    )
    return Solver(tracer, surroundings)


def _scheduling(output: Raw) -> Iterator[KeyPath]:
    return (path for path, _ in walk(output) if any(_SCHEDULING.search(str(step)) for step in path))
