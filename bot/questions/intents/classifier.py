"""Scores a message for each intent, with the weights that `./run train` wrote. It needs no library and no download."""

import math
from array import array
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.resources import files

from msgspec import Struct, msgpack
from rapidfuzz import process
from rapidfuzz.distance import OSA

from bot.model.question import Intent
from bot.questions.intents.features import features

WEIGHTS = "weights.msgpack"


class Classifier(Struct, frozen=True, dict=True):
    intents: list[Intent]
    weights: dict[str, bytes]  # of each feature: how rare it is, then a signed byte for each intent
    bias: list[float]
    scale: float  # of a weight's byte
    vocabulary: list[str]  # the words that it knows, the commonest first

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self.vocabulary)

    def respelt(self, word: str) -> str:
        if word in self.known or len(word) < 3 or not word.isalpha() or word.isupper():
            return word
        near = process.extract(word, self.vocabulary, scorer=OSA.distance, score_cutoff=1 + (len(word) > 7), limit=8)
        slips = [other for other, _, _ in near if sorted(other) == sorted(word)]
        slips += [other for other, _, _ in near if len(word) > 3 and other[0] == word[0]]
        shortened = (other for other in self.vocabulary if other.startswith(word) and len(other) > len(word) + 2)
        return slips[0] if slips else next(shortened, word)

    def chances(self, words: list[str], symptom: str | None, follow_up: bool) -> dict[Intent, float]:
        """The likeliest first."""
        scores = list(self.bias)
        for group in features(words, symptom, follow_up, self.respelt):
            rows = {name: array("b", self.weights[name]) for name in sorted(group) if name in self.weights}
            for name, value in normalised({name: row[0] for name, row in rows.items()}).items():
                for index, weight in enumerate(rows[name][1:]):
                    scores[index] += value * weight * self.scale
        odds = [math.exp(score - max(scores)) for score in scores]
        ranked = sorted(zip(odds, self.intents, strict=True), reverse=True)
        return {intent: own / sum(odds) for own, intent in ranked}


def normalised(rarities: Mapping[str, int]) -> dict[str, float]:
    length = math.hypot(*rarities.values())
    return {name: rarity / length for name, rarity in rarities.items()}


@cache
def trained() -> Classifier:
    return msgpack.decode(files(__package__).joinpath(WEIGHTS).read_bytes(), type=Classifier)
