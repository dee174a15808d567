"""A message as the bot understands it: what is wanted, and whether that is sure enough to act on."""

import re

from msgspec import Struct

from bot.model.question import Catalogue, Intent, Question
from bot.questions.intents.classifier import Classifier, trained
from bot.questions.intents.features import words_of
from bot.questions.intents.plain_words import GUARDED, plainly_asked
from bot.questions.parse import parse_with_names

SURE = 0.5  # below this chance, the bot offers its readings
SURE_UNASKED = 0.85  # for a message that does not address the bot
_QUOTED = re.compile(r"(?m)^\s*(?:>|&gt;)|[\"“”~]|`(?![\w.]*[-\d][\w.-]*`)[^`\s]")
_FORM = re.compile(r"(?im)^\W*(?:release|pod|pvc)\W{0,2}[:=]")
_EMOJI = re.compile(r":[\w+-]+:|[^\x00-\x7f]")
_PLACED = frozenset(("running", "runs", "sitting", "landed", "ended"))
_ONLY_NAMES = frozenset(("RELEASE", "CLUSTER", "on", "in", "and", "?", ".", ","))


class Understood(Struct, frozen=True):
    intents: tuple[Intent, ...]  # the best three readings, in order
    chance: float  # of the first
    acts: bool  # on the first, without a confirming click
    is_plain: bool  # it says the plain words for a page or the like, and nothing else
    question: Question  # only what the text itself says

    @property
    def intent(self) -> Intent:
        return self.intents[0]


def understand(text: str, catalogue: Catalogue, follow_up: bool, classifier: Classifier | None = None) -> Understood:
    """`follow_up`: the thread already holds a report. Raises InputError for a message that is too long."""
    question, names = parse_with_names(text, catalogue)
    words = words_of(text, names)
    model = classifier or trained()
    chances = model.chances(words, question.question, follow_up)

    def classify(clause: list[str]) -> Intent:
        return next(iter(model.chances(clause, None, follow_up)))

    plain, is_plain = (None, False) if _QUOTED.search(text) else plainly_asked(words, classify)
    certain = plain if is_plain else None if plain else _by_its_form(text, words, question, chances, follow_up)
    if certain:
        chances = {certain: 1.0} | {intent: chance for intent, chance in chances.items() if intent != certain}
    intents = tuple(chances)[:3]
    acts = intents[0] == plain if intents[0] in GUARDED else chances[intents[0]] >= SURE
    return Understood(intents, chances[intents[0]], acts, is_plain, question)


def _by_its_form(
    text: str, words: list[str], question: Question, chances: dict[Intent, float], follow_up: bool
) -> Intent | None:
    """A bare mention, bare names, and a complaint that the parser knows and no other intent clearly claims."""
    if not any(map(str.isalnum, words)):
        return "none" if _EMOJI.search(text) else "again" if follow_up else "help"
    if set(words) <= _ONLY_NAMES and {"RELEASE", "CLUSTER"} & set(words):
        return "diagnose"
    first, chance = next(iter(chances.items()))
    if not question.question:
        return None
    is_misplaced = first == "why_not" and question.question == "wrong_node" and not _PLACED.isdisjoint(words)
    if first == "diagnose" or _FORM.search(text) or ((first == "none" or is_misplaced) and not follow_up):
        return "diagnose"
    return "diagnose" if chance < SURE_UNASKED and chances["diagnose"] > 0.1 else None
