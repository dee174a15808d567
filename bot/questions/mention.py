"""A place where a message may name a release or a cluster, and the choice between several."""

from dataclasses import dataclass

from bot.questions.symptoms import COMPLAINTS, Mood


@dataclass(frozen=True)
class Mention:
    typed: str
    names: tuple[str, ...]  # what it could mean; empty for a name that the catalogue does not hold
    weight: float = 0
    instance: str | None = None  # the pod or claim, when that is what was typed

    @property
    def name(self) -> str | None:
        return self.names[0] if len(self.names) == 1 else None


def clause_weight(mood: Mood) -> float:
    """A name beside the complaint outranks one that is mentioned in passing, or said to be well."""
    if mood == "trouble":  # "grafana is down because redis is pending"
        return 1.5
    return 3 if mood in COMPLAINTS else -3 if mood in ("well", "paperwork") else 0


def strongest(mentions: list[Mention]) -> Mention | None:
    """Equally strong mentions of different things give one mention with all their names: nothing is picked."""
    if not mentions:
        return None
    top = max(mention.weight for mention in mentions)
    tied = [mention for mention in mentions if mention.weight == top]
    best = tied[0]
    if any(set(mention.names) != set(best.names) for mention in tied):
        shared = set.intersection(*(set(mention.names) for mention in tied))
        return Mention(best.typed, tuple(sorted(shared or {name for m in tied for name in m.names})), top)
    # "contour is pending: contour-external-5d8f7-x2k9p" narrows the first mention by the second.
    narrower = {m.names for m in mentions if m.names and set(m.names) <= set(best.names) and m.weight >= 0}
    narrower -= {best.names}
    names = narrower.pop() if len(narrower) == 1 else best.names
    instance = best.instance or next((m.instance for m in mentions if m.names == names and m.instance), None)
    return Mention(best.typed, names, top, instance)
