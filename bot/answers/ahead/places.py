"""The nodes that a typed name stands for: one node, a pool or a zone."""

from bot.diagnosis.context import Scope
from bot.inventory import names
from bot.model.diagnosis import Phrase, say
from bot.model.node_index import NodeSet


def zones(scope: Scope) -> dict[str, NodeSet]:
    members: dict[str, list[str]] = {}
    for name, info in scope.snapshot.nodes.items():
        members.setdefault(info.node.zone, []).append(name)
    return {zone: scope.index.of(nodes) for zone, nodes in sorted(members.items()) if zone}


def meant(scope: Scope, typed: str) -> dict[str, NodeSet]:
    """Everything that the word could mean, by the first rule that finds something."""
    nodes, pools, in_zone = scope.snapshot.nodes, scope.pools, zones(scope)
    if typed in nodes:
        return {typed: scope.index.of([typed])}
    exact = {name: members for name, members in (pools.by_name | in_zone).items() if name.lower() == typed}
    stem = names.stem(typed)
    return (
        exact
        or {zone: members for zone, members in in_zone.items() if zone.endswith((f"-{typed}", *_after_a_digit(typed)))}
        or {name: members for name, members in pools.by_name.items() if names.stem(name) == stem}
        or {label.name: members for label, members in pools.members.items() if typed in (label.name, str(label))}
        or {n: scope.index.of([n]) for n in nodes if n.startswith(f"{typed}.") or n.endswith(f"-{typed}") if typed[3:]}
    )


def _after_a_digit(letter: str) -> list[str]:
    """AWS writes zone b as us-east-1b."""
    return [f"{digit}{letter}" for digit in range(10)] if len(letter) == 1 and letter.isalpha() else []


def resolve(scope: Scope, typed: tuple[str, ...]) -> dict[str, NodeSet] | Phrase:
    """Or else what is wrong with the first name that stands for nothing, or for several things."""
    found: dict[str, NodeSet] = {}
    for word in typed:
        fitting = meant(scope, word.lower())
        if len(fitting) != 1:
            known = [*scope.pools.by_name, *zones(scope), *scope.snapshot.nodes]
            near = list(fitting) or (list(zones(scope)) if len(word) == 1 else names.nearest(word, known))
            return say("ahead.unknown_place", typed=word, nearest=near, several=bool(fitting))
        found |= fitting
    return found
