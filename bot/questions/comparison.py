"""The two sides of "compare ...": a release on a cluster, and another cluster or another release."""

import re

from msgspec import Struct

from bot.model.question import Catalogue, Question
from bot.questions import markup
from bot.questions.clusters import Clusters
from bot.questions.intents.classifier import trained
from bot.questions.tokens import tokenise
from bot.questions.vocabulary import COMMON


class Comparison(Struct, frozen=True):
    question: Question
    clusters: tuple[str, ...]  # that the other side may be on
    release: str | None = None  # of the other side, when that differs
    unknown: str | None = None  # what stood in a cluster's place


def compared(text: str, catalogue: Catalogue, earlier: Question | None) -> Comparison | None:
    releases, places = _names(text, catalogue)
    if earlier and earlier.release and len(releases) < 2 and not (releases and len(places) > 1):
        releases = list(dict.fromkeys([earlier.release, *releases]))
    if earlier and earlier.cluster and (len(places) < 2 or (earlier.cluster,) in places):
        places = list(dict.fromkeys([(earlier.cluster,), *places]))
    if not releases:
        return Comparison(earlier, ()) if earlier else None
    here = places[0][0] if places and len(places[0]) == 1 else None
    is_earlier = earlier and (earlier.release, earlier.cluster) == (releases[0], here)
    question = earlier if earlier and is_earlier else Question("pending", releases[0], here)
    if releases[1:]:
        return Comparison(question, places[-1] if places else (), releases[-1])
    if places[1:]:
        return Comparison(question, tuple(name for name in places[-1] if name != here))
    typed = re.findall(r"\b(?:with|to|against|on|vs|versus) (?:the |on )?([\w.-]*\w)", markup.plain(text).lower())
    if unknown := [word for word in typed if word not in trained().known and not Clusters(catalogue).resolve(word)]:
        return Comparison(question, (), unknown=unknown[-1])
    return Comparison(question, tuple(c for c, its in catalogue.releases.items() if c != here and releases[0] in its))


def _names(text: str, catalogue: Catalogue) -> tuple[list[str], list[tuple[str, ...]]]:
    """The releases, and the readings of each cluster, in the order of the text."""
    clusters, releases, found = Clusters(catalogue), [], list[tuple[str, ...]]()
    for token in tokenise(markup.plain(text)):
        if token.word in catalogue.all_releases:
            releases.append(token.word)
        elif token.word not in COMMON and (meant := clusters.resolve(token.word)):
            is_qualifier = bool(found) and token.previous not in COMMON  # "supply prod"
            narrower = tuple(name for name in meant if is_qualifier and name in found[-1])
            found[-1:] = [narrower] if narrower else [*found[-1:], meant]
    return list(dict.fromkeys(releases)), found
