"""A message as words that know their neighbours and their clause."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from rapidfuzz.distance import OSA

from bot.questions.vocabulary import words

_TOKEN = re.compile(r"[\w./~@$%\\{}-]+(?:['’:][\w./-]+)*|[\n,;!?()|—–]")
_TURNS = {"but", "because", "while", "whereas", "although", "though", "however", "so", "after", "since", "unlike"}
_KEYWORDS = ("pending", "unschedulable", "scheduling", "scheduled", "schedule", "namespace", "nodepool", "wrong")
# A slip away from a keyword, yet meant as they stand.
_REAL_WORDS = words(
    "sending ending spending lending bending mending tending vending fending rending impending "
    "scheduler schedules namespaces nodepools wrongs wring wrung"
).union(_KEYWORDS)


@dataclass
class Token:
    raw: str
    word: str  # lower case, without apostrophes, and with the parser's keywords spelt right
    clause: int
    before: "Token | None" = field(default=None, repr=False, compare=False)  # in the same clause
    after: "Token | None" = field(default=None, repr=False, compare=False)
    role: str = ""  # once a rule has claimed it: "cluster", "namespace" or "release"

    @property
    def previous(self) -> str:
        return self.before.word if self.before else ""

    @property
    def next(self) -> str:
        return self.after.word if self.after else ""

    def leftwards(self, limit: int = 12) -> Iterator["Token"]:
        token = self.before
        while token and (limit := limit - 1) >= 0:
            yield token
            token = token.before

    def rightwards(self, limit: int = 12) -> Iterator["Token"]:
        token = self.after
        while token and (limit := limit - 1) >= 0:
            yield token
            token = token.after


def tokenise(text: str) -> list[Token]:
    tokens: list[Token] = []
    clause = 0
    text = re.sub(r"(?i)\b(pre|non) (?=prod|prd)", r"\1-", text)
    for found in _TOKEN.findall(re.sub(r"(?<=\w)\.{2,9}(?=\w)", ", ", text)):
        raw = re.sub(r"\.+$", "", found[:300]) if not found.startswith("..") else found[:300]
        if not any(character.isalnum() for character in raw) and "/" not in raw:
            clause += 1
            continue
        word = raw.lower()
        if word.endswith("'s") and word[:-2] not in ("it", "what", "that", "there", "why", "let", "how", "where"):
            raw, word = raw[:-2], word[:-2]
        clause += word in _TURNS
        token = Token(raw, _respelt(word.replace("'", "")), clause)
        if tokens and tokens[-1].clause == clause:
            token.before, tokens[-1].after = tokens[-1], token
        tokens.append(token)
        clause += found.endswith(".")
    return tokens


def clauses(tokens: list[Token]) -> dict[int, str]:
    grouped: dict[int, list[str]] = {}
    for token in tokens:
        grouped.setdefault(token.clause, []).append(token.word)
    return {number: " ".join(group) for number, group in grouped.items()}


def is_typo(typed: str, name: str) -> bool:
    """One slip in a word long enough to survive it. Digits tell names apart, so they must agree."""
    if typed != name and typed.replace("ph", "f") == name.replace("ph", "f"):
        return True
    if OSA.distance(typed, name, score_cutoff=1) != 1 or re.findall(r"\d", typed) != re.findall(r"\d", name):
        return False
    return max(len(typed), len(name)) >= 5 or (len(name) == 4 and sorted(typed) == sorted(name))


def _respelt(word: str) -> str:
    if len(word) < 5 or word in _REAL_WORDS:
        return word
    return next((keyword for keyword in _KEYWORDS if is_typo(word, keyword)), word)
