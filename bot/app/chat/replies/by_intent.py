"""Which reply each intent gets."""

from collections.abc import Awaitable, Callable

from bot.app.chat import answering
from bot.app.chat.replies import ahead, escalation, history, release
from bot.app.chat.subjects import Request
from bot.app.chat.turn import ElsewhereError, Turn
from bot.model.question import Intent
from bot.questions import context
from bot.questions.subjects import several
from bot.store import questions


async def reply(turn: Turn, request: Request) -> None:
    await _REPLIES.get(request.intent, release.follow_up)(turn, request)
    question = request.question
    if question and question.cluster and turn.admitted and not turn.state and request.intent not in ("help", "none"):
        # Whatever was asked first, the thread now has a subject, and its follow-ups need no mention.
        await questions.start_thread(turn.runtime.database, turn.channel, turn.thread, question, turn.received_at)


async def _diagnose(turn: Turn, request: Request) -> None:
    question, state = request.question, turn.state
    if request.is_fleet:
        await ahead.fleet(turn, request)
        return
    if question is None:
        await release.say_no_subject(turn)
        return
    if turn.incoming.edited and state and state.summary and answering.same_subject(state.question, question):
        return
    first, *others = (
        context.on_its_only_cluster(one, request.catalogue)
        for one in several(turn.incoming.text, request.catalogue, question)
    )
    await answering.answer(turn, first)
    for number, other in enumerate(others):
        part = turn.part(number)
        try:
            await answering.answer(part, other)
        except ElsewhereError:  # one message is one replica's work
            await part.say("ask_separately", question=other)


async def _help(turn: Turn, request: Request) -> None:
    await turn.begin(None)
    await turn.say("help")


async def _nothing(turn: Turn, request: Request) -> None:
    """Thanks and chatter in a thread get no reply that others see."""
    if not turn.incoming.addressed:
        return
    await turn.begin(None)
    if turn.incoming.in_thread and request.earlier:
        await turn.confide("nothing_done")
    else:
        await release.offer(turn, request)


_REPLIES: dict[Intent, Callable[[Turn, Request], Awaitable[None]]] = {
    "diagnose": _diagnose,
    "capacity": ahead.capacity,
    "compare": release.compare,
    "explain": release.explain,
    "unwatch": release.unwatch,
    "page": escalation.page,
    "ack": escalation.answer,
    "snooze": escalation.answer,
    "resolve": escalation.answer,
    "history": history.reply,
    "help": _help,
    "none": _nothing,
}
