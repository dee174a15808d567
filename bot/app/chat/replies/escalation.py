"""A typed request to page someone, or to do something with an escalation."""

import time

from bot.app.chat import answering
from bot.app.chat.replies import release
from bot.app.chat.subjects import Request
from bot.app.chat.turn import Turn
from bot.app.incidents import handling, paging, pool_answers
from bot.questions import context, details
from bot.questions.pool_answer import named_pool
from bot.questions.understand import Understood
from bot.store import escalations
from bot.store.records import OPEN, Escalation

ANSWERS = {"ack": handling.acknowledge, "snooze": handling.snooze, "resolve": handling.resolve}
_NEXT = r"next|secondary|backup|else|again|repage|re-page"


async def answer(turn: Turn, request: Request) -> None:
    if escalation := await _meant(turn, request):
        await ANSWERS[request.intent](turn, escalation)
    else:
        await turn.confide("escalation_state", escalation=None)


async def page(turn: Turn, request: Request) -> None:
    text, question = turn.incoming.text, request.question
    people, escalation = details.people(text), await _meant(turn, request)
    if escalation and escalation.state in OPEN and (people or details.has(text, _NEXT)):
        await handling.hand_over(turn, escalation, people)
    elif question is None:
        await release.say_no_subject(turn)
    elif not people or not question.cluster:
        await release.act(turn, "page", question)
    else:
        await turn.begin(question.cluster)
        await handling.require_they_may_see(turn, question.cluster, people)
        report = await turn.runtime.service.answer(turn.asker, question)
        opened = await paging.escalate(turn, question, report, asked=True, to=people)
        if isinstance(opened, Escalation) and not paging.was_opened_by(turn, opened):
            await handling.hand_over(turn, opened, people)


async def _meant(turn: Turn, request: Request) -> Escalation | None:
    """The one open escalation that the message names, or else that of its thread."""
    database, incoming, named = turn.runtime.database, turn.incoming, request.named
    if named.release or named.cluster:
        fitting = [
            one
            for one in await escalations.still_open(database)
            if one.incident.question.cluster in request.catalogue.releases
            and named.release in (None, one.incident.question.release)
            and named.cluster in (None, one.incident.question.cluster)
        ]
        if len(fitting) == 1:
            return fitting[0]
    if not incoming.in_thread and not incoming.direct:
        return None
    own = await escalations.of_thread(database, turn.channel, turn.thread if incoming.in_thread else None)
    if own and (named.release or named.cluster):
        subject = own.incident.question
        return own if answering.same_subject(context.inherit(named, subject), subject) else None
    return own


async def names_the_pool(turn: Turn, heard: Understood) -> bool:
    """Takes the message as the answer to "which pool?", if it is one."""
    incoming = turn.incoming
    if heard.is_plain or not (incoming.in_thread or incoming.direct):
        return False
    thread = turn.thread if incoming.in_thread else None
    escalation = await escalations.of_thread(turn.runtime.database, turn.channel, thread)
    if not escalation or not escalation.incident.pools or escalation.state not in (*OPEN, "answered"):
        return False
    if time.time() > escalation.created_at + answering.OWNERS_ANSWER_SECONDS:
        return False
    pool = named_pool(incoming.text, escalation.incident.pools)
    if not pool or (pool not in escalation.incident.pools and heard.acts and heard.intent in ("show", "capacity")):
        return False
    if await handling.is_owner(turn, escalation) is False and (incoming.direct or not incoming.addressed):
        return False
    await pool_answers.name_pool(turn, escalation, pool)
    return True
