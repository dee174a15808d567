"""Fits the classifier: a linear support vector machine, whose scores are scaled to read as chances."""

import math
from collections import Counter
from functools import cache

from sklearn.feature_extraction import DictVectorizer
from sklearn.svm import LinearSVC

from bot.model.question import Catalogue
from bot.questions.intents.classifier import Classifier, normalised
from bot.questions.intents.features import concepts, features, words_of
from bot.questions.parse import parse_with_names
from bot.questions.vocabulary import COMMON
from tests.training.examples import CATALOGUE

GROUP_WEIGHTS = (1, 1, 1, 1, 0.7, 0.5)  # in the order of `features`
SHARPNESS = 5  # with this, about nine in ten of the readings that have a chance of 0.9 are right in an unseen voice
MISSPELT = "mistyped"  # this voice's words are not taken for English


@cache
def read(example, has_repo=True):
    question, names = parse_with_names(example.text, CATALOGUE if has_repo else Catalogue({}))
    return words_of(example.text, names), question.question


def fit(examples):
    counts = Counter(word for e in examples if e.voice != MISSPELT for word in read(e)[0] if word.isalpha())
    counts.update(word for word in [*concepts(), *COMMON] if word.isalpha())
    names = {*CATALOGUE.all_releases, *(part for cluster in CATALOGUE.releases for part in cluster.split("-"))}
    english = (
        word for word in counts if word.islower() and (word not in names or word in COMMON or word in concepts())
    )
    vocabulary = sorted(english, key=lambda word: (-counts[word], word))
    speller = Classifier([], {}, [], 0, vocabulary)
    # A message with names is learnt a second time as it reads where none of them is known.
    taught = [(e, has_repo) for e in examples for has_repo in (True, False) if has_repo or read(e) != read(e, False)]
    rows = [features(*read(e, has_repo), e.follow_up, speller.respelt) for e, has_repo in taught]

    seen = Counter(name for groups in rows for group in groups for name in group)
    kept = {name: count for name, count in seen.items() if count > 1 or name[0] in "wc"}
    rarity = {name: round(10 * (1 + math.log(len(rows) / count))) for name, count in kept.items()}
    weight = {name: own for groups in rows for group, own in zip(groups, GROUP_WEIGHTS, strict=True) for name in group}
    values = [
        {
            name: value * weight[name]
            for group in groups
            for name, value in normalised({name: rarity[name] for name in sorted(group & rarity.keys())}).items()
        }
        for groups in rows
    ]
    vectors = DictVectorizer()
    matrix = vectors.fit_transform(values)
    matrix.indices, matrix.indptr = matrix.indices.astype("int32"), matrix.indptr.astype("int32")
    model = LinearSVC(C=0.3, class_weight="balanced", random_state=0).fit(matrix, [e.intent for e, _ in taught])

    columns = model.coef_.T * [[SHARPNESS * weight[name]] for name in vectors.feature_names_]
    scale = float(abs(columns).max()) / 127
    packed = (columns / scale).round().astype("int8")
    weights = {
        name: bytes([rarity[name]]) + row.tobytes() for name, row in zip(vectors.feature_names_, packed, strict=True)
    }
    return Classifier(model.classes_.tolist(), weights, (SHARPNESS * model.intercept_).tolist(), scale, vocabulary)
