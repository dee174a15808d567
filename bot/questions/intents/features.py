"""A message as the features that the classifier weighs. Run ./run train after an edit."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from itertools import combinations, pairwise

from bot.questions import markup

MOST_WORDS = 120  # of a longer message, the first and the last half of this
_WORD = re.compile(r"[^\W_](?:[\w./=-]*[^\W_])?|[?,.;!\n]")
_BREAKS = frozenset("?,.;!\n")
_SPOKEN = {"question mark": "?", "full stop": ".", "on call": "oncall", "on-call": "oncall", "pager duty": "pagerduty"}
_FILLERS = frozenset(("um", "uh", "er", "erm", "period", "the", "a", "an", "hey", "yo", "so", "well", "just"))
_SHAPES = (  # the first that fits stands for the word
    ("NODE", re.compile(r"(?:gke|aks|ip|node)-.*\d.*")),
    ("DURATION", re.compile(r"\d(?:\d?m|\d*(?:s|h|d|mins?|hrs?|secs?))|\d\d?(?:am|pm)")),
    ("QUANTITY", re.compile(r"\d[\d.]*(?:m|[kmgt]i?b?)")),
    ("NUMBER", re.compile(r"\d[\d.]*|two|three|four|five|six|eight|nine|ten|fifteen|twenty|thirty|forty|hundred")),
    ("NAME", re.compile(r".*[-/].*\d.*")),
)


def words_of(text: str, names: Mapping[str, str]) -> list[str]:
    """`names` gives the fixed word for each word that names a release or a cluster."""
    text = re.sub(r"<(?:@|!subteam)[^<>]{0,200}>", " zperson ", text).replace(":eyes:", " looking ")
    text = markup.plain(text).lower()
    for spoken, written in _SPOKEN.items():
        text = text.replace(spoken, written)
    text = re.sub(r"([\w-]+)'s\b", lambda found: found[1] if found[1] in names else found[0], text).replace("'", "")
    found: list[str] = []
    for word in _WORD.findall(text):
        fixed = names.get(word) or next((name for name, shape in _SHAPES if shape.fullmatch(word[:80])), None)
        if fixed:
            found += [fixed] if found[-1:] != [fixed] else []
        else:
            found += [part[:30] for part in re.split(r"(?<=\w\w\w)[-/=.]|=", word) if part and part not in _FILLERS]
    found = ["PERSON" if word == "zperson" else word.replace("-", "") for word in found]
    return found if len(found) <= MOST_WORDS else found[: MOST_WORDS // 2] + found[-MOST_WORDS // 2 :]


@cache
def concepts() -> Mapping[str, list[str]]:
    found = defaultdict(list)
    for line in files(__package__).joinpath("concepts.txt").read_text(encoding="utf-8").splitlines():
        concept, _, members = line.partition(":")
        for word in members.split() if not line.startswith("#") else ():
            found[word].append(concept)
    return dict(found)


def features(
    words: list[str], symptom: str | None, follow_up: bool, respelt: Callable[[str], str] = str
) -> list[set[str]]:
    """In groups, each of which counts the same however long the message is."""
    words = [respelt(word) for word in words]
    said = [word for word in words if word not in _BREAKS]
    meant = [concepts().get(word) or ([word] if word.isupper() else []) for word in said]
    stems = ["^", *map(_stem, said), "$"]
    everywhere = sorted({concept for own in meant for concept in own})
    in_order = [["^"], *(own or [_stem(word)] for word, own in zip(said, meant, strict=True)), ["$"]]
    whole = {f"symptom {symptom}", f"follow_up {follow_up}", f"asks {'?' in words}", f"size {len(said).bit_length()}"}
    return [
        {f"w {stem}" for stem in stems[1:-1]} | {f"w {one} {other}" for one, other in pairwise(stems)},
        {f"g {gram}" for word in said if not word.isupper() for gram in _grams(word)},
        {f"c {concept}" for concept in everywhere} | set(_negated(words)),
        {f"n {one} {other}" for left, right in pairwise(in_order) for one in left for other in right},
        {f"p {one} {other}" for one, other in combinations(everywhere, 2)},
        whole,
    ]


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w\w\w)(?:ing|ed|es|e|s)$", "", word)


def _grams(word: str) -> Iterator[str]:
    padded = f" {word} "
    return (padded[at : at + size] for size in (3, 4) for at in range(len(padded) - size + 1))


def _negated(words: list[str]) -> Iterator[str]:
    """The concepts that follow a negation in its clause."""
    reach = 0
    for word in words:
        own = concepts().get(word, [])
        if reach > 0:
            yield from (f"not {concept}" for concept in own)
        reach = 0 if word in _BREAKS else 4 if "not" in own else reach - 1
