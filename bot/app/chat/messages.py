"""What a typed message asks for. Addressed, it always gets a reply; overheard, only when it is surely for the bot."""

import re
import time

from bot.app.chat import controls, subjects
from bot.app.chat.replies import by_intent, escalation
from bot.app.chat.subjects import Request
from bot.app.chat.turn import Turn
from bot.app.incidents import handling
from bot.model.question import Catalogue, Intent, Question
from bot.questions import context, details, markup, symptoms
from bot.questions.intents.plain_words import GUARDED
from bot.questions.subjects import is_a_switch
from bot.questions.understand import SURE, SURE_UNASKED, Understood, understand
from bot.store import escalations, questions
from bot.store.records import OPEN

DIRECT_MEMORY_SECONDS = 3600  # how long an unthreaded direct message follows on from the last answer
_NEEDS_NO_NAMES = ("ack", "snooze", "resolve")
_NOT_VAGUE = r"before|previous\w*|last|often|history|timeline|thanks?|thx|dont|not|no|means?"
_TO_SOMEONE_ELSE = re.compile(r"\s*(?:(?:hey|hi|cc|fyi),? )?<[@!]", re.I)
_STATEMENT = re.compile(  # unless it is a question, or very short, this is how people tell each other things
    r"(?!.*\?)(?=(?:\S+\s+){4})\W*(?:(?:ok|okay|so|and|but|well|yeah|hmm)\W+)*"
    r"(?:i|im|ill|ive|we|he|she|they|it|its|that|thats|this|there|the|my|our|a|someone|maybe"
    r"|lets|let's|last|yesterday)\b",
    re.I | re.S,
)


async def handle(turn: Turn) -> None:
    incoming, text = turn.incoming, turn.incoming.text
    if not incoming.addressed and (len(text) > markup.MAX_LENGTH or _TO_SOMEONE_ELSE.match(text)):
        return
    heard, catalogue = await _hear(turn)
    if await escalation.names_the_pool(turn, heard):
        return
    earlier = await subjects.earlier(turn, heard, catalogue)
    intent, acts = _in_context(turn, heard, earlier, catalogue)
    request = subjects.request(turn, intent, earlier, catalogue)
    if not incoming.addressed:
        await _overhear(turn, heard, request, acts)
    elif acts:
        await by_intent.reply(turn, request)
    else:
        await turn.begin(None)
        buttons = controls.readings(heard.intents, text, turn.thread, earlier)
        await turn.send(turn.runtime.blocks.say("confirm" if _is_likely(heard) else "unsure", buttons))


async def handle_as(turn: Turn, intent: Intent, earlier: Question | None) -> None:
    """A person has chosen this reading of the message."""
    catalogue = await turn.runtime.service.catalogue(turn.asker)
    await by_intent.reply(turn, subjects.request(turn, intent, earlier, catalogue))


async def _hear(turn: Turn) -> tuple[Understood, Catalogue]:
    """Help, and the plain words that stop the pings, do not wait for the repo."""
    runtime, incoming, nothing = turn.runtime, turn.incoming, Catalogue({})
    heard = understand(incoming.text, nothing, incoming.in_thread)
    if heard.is_plain and heard.intent in _NEEDS_NO_NAMES and incoming.in_thread:
        return heard, nothing
    if heard.intent == "help" and incoming.text.isalpha():
        return heard, nothing
    catalogue = await runtime.service.catalogue(turn.asker)
    heard = understand(incoming.text, catalogue, incoming.in_thread)
    if incoming.direct and not incoming.in_thread and not incoming.attached and not subjects.stands_alone(heard):
        await turn.wait_for_earlier(None)
        turn.state = await questions.latest_thread(runtime.database, turn.channel, time.time() - DIRECT_MEMORY_SECONDS)
        heard = understand(incoming.text, catalogue, turn.state is not None and bool(incoming.text))
    return heard, catalogue


def _in_context(turn: Turn, heard: Understood, earlier: Question | None, catalogue: Catalogue) -> tuple[Intent, bool]:
    """The intent, and whether to act on it, given what the message stands under."""
    incoming, intent, text = turn.incoming, heard.intent, turn.incoming.text
    if intent in GUARDED:
        return intent, heard.acts and not incoming.edited  # an edit must not do it a second time
    named = earlier and context.names_only(text, catalogue, earlier)
    if named and (context.is_known(named) or (incoming.addressed and is_a_switch(text, named))):
        return "diagnose", True
    if earlier and (incoming.attached or not turn.state) and incoming.addressed:  # "why?" under an alert
        is_vague = intent in ("explain", "again", "why_not", "none", "history") and not details.has(text, _NOT_VAGUE)
        if not heard.acts or not text or (is_vague and len(text.split()) <= 4):
            return "diagnose", True
    return intent, heard.acts


def _is_likely(heard: Understood) -> bool:
    return heard.intent in GUARDED and heard.chance >= SURE


async def _overhear(turn: Turn, heard: Understood, request: Request, acts: bool) -> None:
    text, intent, named = turn.incoming.text, request.intent, request.named
    if intent in GUARDED:
        await _overhear_guarded(turn, heard, request, acts)
    elif details.people(text) or not acts:
        return
    elif intent == "diagnose":
        follows = request.earlier and (context.has_release(named) or context.has_cluster(named) or named.question)
        is_asked = details.has(text, "i meant?") or (
            not _STATEMENT.match(text) and ("?" in text or text.count(" ") < 5)
        )
        if (follows and context.is_known(named) and is_asked) or _is_a_question_for_us(text, named):
            await by_intent.reply(turn, request)
    elif turn.state and heard.chance >= SURE_UNASKED and not _STATEMENT.match(text):
        await by_intent.reply(turn, request)


async def _overhear_guarded(turn: Turn, heard: Understood, request: Request, acts: bool) -> None:
    """People also say "on it" and "ping @bob" to each other. What may be that is confirmed in private first."""
    text, intent = turn.incoming.text, request.intent
    found = await escalations.of_thread(turn.runtime.database, turn.channel, turn.thread)
    if not (turn.state or found) or (intent in _NEEDS_NO_NAMES and not (found and found.state in OPEN)):
        return
    is_paged = found is not None and await handling.is_owner(turn, found) is not False
    if intent == "ack" and not is_paged:
        acts = acts and details.has(text, r"ack\w*|tak(?:e|ing)|handl\w+|mine|assign|got this")
    elif intent == "page" and details.people(text) and not is_paged:
        acts = acts and details.has(text, r"page|repage|escalate|hand|(?:re)?assign")
    if acts:
        await by_intent.reply(turn, request)
    elif heard.chance >= (SURE if is_paged else SURE_UNASKED) and (intent == "page" or not details.people(text)):
        buttons = controls.readings([intent], text, turn.thread, request.earlier)
        await turn.whisper(turn.runtime.blocks.say("confirm", buttons))


def _is_a_question_for_us(text: str, question: Question) -> bool:
    """It must ask about one of the symptoms, of something that the bot knows."""
    named = question.release or question.release_candidates or question.question == "cluster"
    return bool(question.question and symptoms.may_be_question(text)) and bool(
        named or (question.typed_release and question.cluster)
    )
