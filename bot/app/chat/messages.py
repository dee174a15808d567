"""What a typed message asks for. Addressed, it always gets a reply; overheard, only when it is surely for the bot."""

import re
import time

from msgspec.structs import replace

from bot.app import access
from bot.app.chat import answering, controls, followups
from bot.app.chat.turn import Turn
from bot.app.incidents import owner_replies
from bot.errors import InputError
from bot.model.question import Catalogue, Question
from bot.questions import context, intent, markup
from bot.questions.alerts import parse_alert
from bot.questions.followup import FollowUp, follow_up
from bot.questions.parse import parse
from bot.questions.pool_answer import named_pool
from bot.store import escalations, questions
from bot.store.records import OPEN, Escalation

DIRECT_MEMORY_SECONDS = 3600  # how long an unthreaded direct message follows on from the last answer


async def handle(turn: Turn) -> None:
    runtime, incoming = turn.runtime, turn.incoming
    if not incoming.addressed and (len(incoming.text) > markup.MAX_LENGTH or re.match(r"\s*<[@!]", incoming.text)):
        return
    follow = follow_up(incoming.text, incoming.addressed)
    if incoming.addressed and not incoming.in_thread and not markup.plain(incoming.text):
        follow = FollowUp("help")
    if follow and follow.verb in ("help", "unclear_what_if"):
        await turn.begin(None)
        await turn.say(follow.verb)
        return
    if await _answers_escalation(turn, follow):
        return

    catalogue = await runtime.service.catalogue(turn.asker)
    question, earlier = await _in_context(turn, follow, catalogue)
    if follow and follow.verb == "owners" and follow.subject:
        named = context.names_only(follow.subject, catalogue, earlier or question)
        if named and named.cluster and context.is_known(named):
            await followups.act(turn, "owners", named)
            return
        if named and incoming.addressed:
            await runtime.service.require(turn.asker, named.typed_cluster)
        follow = None
    if earlier and await _follows_on(turn, follow, question, earlier, catalogue):
        return
    if question.question and (incoming.addressed or _is_for_us(incoming.text, question)):
        await answering.answer(turn, context.inherit(question, earlier) if earlier else question)
    elif incoming.addressed and markup.plain(incoming.text).lower().strip("?") == question.release:
        await answering.answer(turn, replace(question, question="pending"))
    elif incoming.addressed:
        await turn.begin(None)
        name = "no_subject" if follow and follow.verb != "switch" else "not_understood"
        await turn.send(runtime.blocks.say(name, controls.offer(question)))


async def _in_context(turn: Turn, follow: FollowUp | None, catalogue: Catalogue) -> tuple[Question, Question | None]:
    """The message as a question, and the question that it may follow on from."""
    runtime, incoming = turn.runtime, turn.incoming
    question = parse(incoming.text, catalogue)
    standalone = question.question and (context.has_release(question) or question.question == "cluster")
    default = access.channel_settings(runtime.config.slack, incoming.channel).default_cluster
    if incoming.direct and not incoming.in_thread and (follow or not standalone):
        await turn.wait_for_earlier(None)
        since = time.time() - DIRECT_MEMORY_SECONDS
        turn.state = await questions.latest_thread(runtime.database, turn.channel, since)
    earlier = turn.state.question if turn.state else None
    if not earlier and incoming.in_thread and incoming.addressed and not (standalone and question.cluster):
        earlier = await _subject_of_root(turn, catalogue, default)
    if default and not (earlier and context.has_cluster(earlier)):
        question = parse(incoming.text, catalogue, default)
    elif earlier and earlier.cluster and not context.has_cluster(question) and context.has_release(question):
        question = parse(incoming.text, catalogue, earlier.cluster)
    return question, earlier


async def _follows_on(
    turn: Turn, follow: FollowUp | None, question: Question, earlier: Question, catalogue: Catalogue
) -> bool:
    incoming = turn.incoming
    if follow and follow.inquiry:
        if follow.inquiry.kind == "compare" and not incoming.addressed and not context.has_cluster(question):
            return False
        await followups.inquire(turn, earlier, follow.inquiry)
        return True
    if follow and follow.verb in followups.ACTIONS:
        await followups.act(turn, follow.verb, earlier)
        return True
    waiting = not (turn.state and turn.state.summary)  # the bot has asked for a name, or has not spoken yet
    if follow or waiting or incoming.addressed:
        named = context.names_only(follow.subject if follow else incoming.text, catalogue, earlier)
        if named and (context.is_known(named) or (follow and incoming.addressed and not question.question)):
            await answering.answer(turn, context.resolved_again(context.inherit(named, earlier), catalogue))
            return True
    if incoming.addressed and not question.question and (not turn.state or not markup.plain(incoming.text)):
        await answering.answer(turn, context.inherit(question, earlier), compare=True)
        return True
    return False


async def _answers_escalation(turn: Turn, follow: FollowUp | None) -> bool:
    incoming = turn.incoming
    if not incoming.in_thread and not incoming.direct:
        return False
    thread = turn.thread if incoming.in_thread else None
    escalation = await escalations.of_thread(turn.runtime.database, turn.channel, thread)
    if follow and (follow.verb == "acknowledge" or follow.verb == "resolve"):
        if incoming.addressed or await _is_owner(turn, escalation):
            await owner_replies.settle(turn, escalation, follow.verb)
        return True
    if not escalation or not escalation.incident.pools or escalation.state not in (*OPEN, "answered"):
        return False
    if time.time() > escalation.created_at + answering.OWNERS_ANSWER_SECONDS:
        return False
    pool = None if follow else named_pool(incoming.text, escalation.incident.pools)
    if not pool or not (await _is_owner(turn, escalation) or (incoming.addressed and not incoming.direct)):
        return False
    await owner_replies.name_pool(turn, escalation, pool)
    return True


async def _is_owner(turn: Turn, escalation: Escalation | None) -> bool:
    return escalation is not None and await owner_replies.is_owner(turn, escalation) is not False


async def _subject_of_root(turn: Turn, catalogue: Catalogue, default: str | None) -> Question | None:
    """The alert, the complaint or the ping that the bot was mentioned under."""
    if escalation := await escalations.of_thread(turn.runtime.database, turn.channel, turn.thread):
        return escalation.incident.question
    text = await turn.runtime.chat.root_text(turn.channel, turn.thread) or ""
    try:
        question = parse_alert(text, catalogue, default) or parse(text, catalogue, default)
    except InputError:
        return None
    return question if question.question else None


def _is_for_us(text: str, question: Question) -> bool:
    """An overheard message must be a question, about something that the bot knows."""
    named = question.release or question.release_candidates or question.question == "cluster"
    return intent.may_be_question(text) and bool(named or (question.typed_release and question.cluster))
