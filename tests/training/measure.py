"""How well unseen messages are understood, through the same `understand` that the bot calls."""

from typing import NamedTuple

from bot.questions.intents.plain_words import GUARDED
from bot.questions.understand import understand
from tests.training.examples import CATALOGUE


class Score(NamedTuple):
    messages: int
    first: float
    among_three: float
    rash: list[str]  # paged, acknowledged, snoozed, resolved or unwatched by mistake

    def __str__(self):
        return (
            f"{self.first:.1%} first, {self.among_three:.1%} among three, "
            f"{len(self.rash)} wrongly acted on, of {self.messages}"
        )


def readings(examples, classifier=None):
    return [(example, understand(example.text, CATALOGUE, example.follow_up, classifier)) for example in examples]


def score(read):
    return Score(
        len(read),
        sum(got.intent == example.intent for example, got in read) / len(read),
        sum(example.intent in got.intents for example, got in read) / len(read),
        [e.text for e, got in read if got.acts and got.intent in GUARDED and got.intent != e.intent],
    )
