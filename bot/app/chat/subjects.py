"""What a message is about: the names in it, and else those of its thread, or of the alert that it stands under."""

from msgspec import Struct
from msgspec.structs import replace

from bot.app import access
from bot.app.chat.turn import Turn
from bot.errors import InputError
from bot.model.question import Catalogue, Intent, Question
from bot.questions import context
from bot.questions.alerts import parse_alert
from bot.questions.parse import parse
from bot.questions.subjects import is_about_the_fleet, named_in
from bot.questions.understand import Understood
from bot.store import escalations

_ABOUT_A_CLUSTER = ("diagnose", "capacity", "owner", "history", "page", "show", "changes")


class Request(Struct, frozen=True):
    intent: Intent
    named: Question  # what the message itself names
    question: Question | None  # with what it leaves out filled in; None when nothing names a subject
    earlier: Question | None
    catalogue: Catalogue
    is_fleet: bool = False

    @property
    def clusters(self) -> list[str]:
        """Those that the message names, or else all that the asker may see."""
        return [*filter(None, [self.named.cluster]), *self.named.cluster_candidates] or list(self.catalogue.releases)


def stands_alone(heard: Understood) -> bool:
    question = heard.question
    return heard.intent == "diagnose" and bool(
        question.question == "cluster" or (question.question and context.has_release(question))
    )


async def earlier(turn: Turn, heard: Understood, catalogue: Catalogue) -> Question | None:
    """The question that this message may follow on from."""
    runtime, incoming = turn.runtime, turn.incoming
    if incoming.attached and (forwarded := _subject_of(turn, incoming.attached, catalogue)):
        return forwarded
    if turn.state:
        return turn.state.question
    if not incoming.in_thread or not catalogue.releases or (stands_alone(heard) and heard.question.cluster):
        return None
    if escalation := await escalations.of_thread(runtime.database, turn.channel, turn.thread):
        return escalation.incident.question
    root = await runtime.chat.root_text(turn.channel, turn.thread) if incoming.addressed else None
    return _subject_of(turn, root, catalogue) if root else None


def request(turn: Turn, intent: Intent, earlier: Question | None, catalogue: Catalogue) -> Request:
    text = turn.incoming.text
    named = named_in(text, intent, catalogue, earlier)
    if intent == "diagnose" and is_about_the_fleet(text, named, has_place=bool(earlier or default_cluster(turn))):
        return Request(intent, named, None, earlier, catalogue, is_fleet=True)
    question = named
    if not context.has_cluster(named):
        is_of_use = earlier or context.has_release(named) or intent in _ABOUT_A_CLUSTER
        default = default_cluster(turn) if is_of_use else None
        place = earlier.cluster if earlier and context.has_cluster(earlier) else default
        question = named_in(text, intent, catalogue, earlier, place) if place else named
    if earlier:
        question = context.resolved_again(context.inherit(question, earlier), catalogue)
    elif context.has_release(question):
        question = replace(question, question=question.question or "pending")
    elif context.has_cluster(question) or intent == "capacity":
        question = replace(question, question=question.question or "cluster")
    elif not question.question:
        return Request(intent, named, None, earlier, catalogue)
    return Request(intent, named, context.on_its_only_cluster(question, catalogue), earlier, catalogue)


def default_cluster(turn: Turn) -> str | None:
    return access.channel_settings(turn.runtime.config.slack, turn.incoming.channel).default_cluster


def _subject_of(turn: Turn, text: str, catalogue: Catalogue) -> Question | None:
    """Of an alert, or of a person's complaint."""
    try:
        alert = parse_alert(text, catalogue, default_cluster(turn))
        question = alert.question if alert else parse(text, catalogue, default_cluster(turn))
    except InputError:
        return None
    return replace(question, question=question.question or "pending") if question.question or question.release else None
