"""Replies about capacity, and about the whole fleet."""

import asyncio
import contextlib
from functools import partial
from itertools import compress

from msgspec.structs import replace

from bot.answers.ahead import outlook
from bot.answers.ahead.fleet import in_words
from bot.app import fleet as the_fleet
from bot.app.chat import controls
from bot.app.chat.replies import release
from bot.app.chat.subjects import Request
from bot.app.chat.turn import Turn
from bot.app.service import ForbiddenError
from bot.errors import InputError
from bot.model.question import Question
from bot.model.report import Detail, Report
from bot.questions import context
from bot.questions.ahead import looked_ahead, subject_of
from bot.store import questions

SEARCH_SECONDS = 3


async def capacity(turn: Turn, request: Request) -> None:
    runtime, text = turn.runtime, turn.incoming.text
    ahead = looked_ahead(text, request.named)
    question = subject_of(ahead, text, request.named, request.question or Question("cluster"))
    if ahead.places and not context.has_cluster(question):
        await turn.begin(None)
        question = await _where_they_are(turn, question, ahead.places, list(request.catalogue.releases))
    await turn.begin(question.cluster)
    found = await runtime.service.study(turn.asker, question, partial(outlook.answer, ahead=ahead))
    if isinstance(found, Report):
        await turn.send(runtime.blocks.report(found, controls.choices_for(text, turn.thread, question, found)))
        return
    await release.show(turn, Detail(found.lines, found.table), "capacity")
    if not turn.state and not (request.question and request.question.cluster):  # the nodes' names gave the cluster
        await questions.start_thread(runtime.database, turn.channel, turn.thread, question, turn.received_at)


async def _where_they_are(turn: Turn, question: Question, names: tuple[str, ...], clusters: list[str]) -> Question:
    """The question, on the one cluster that has nodes of these names, if there is one."""

    async def has_them(cluster: str) -> bool:
        with contextlib.suppress(TimeoutError, InputError):
            snapshot, _ = await asyncio.wait_for(turn.runtime.engine.read(cluster), SEARCH_SECONDS)
            return snapshot is not None and all(name in snapshot.nodes for name in names)
        return False

    served = list(filter(turn.runtime.serves, clusters))
    homes = tuple(compress(served, await asyncio.gather(*map(has_them, served))))
    return replace(question, cluster=homes[0]) if len(homes) == 1 else question


async def fleet(turn: Turn, request: Request) -> None:
    runtime, named = turn.runtime, request.named
    await turn.begin(None)
    if context.has_cluster(named):
        await runtime.service.require(turn.asker, named.cluster or named.typed_cluster)
    clusters = request.clusters
    if not clusters:
        raise ForbiddenError(None, None)
    found = await the_fleet.survey(partial(runtime.service.study, turn.asker), clusters, runtime.serves)
    await release.show(turn, in_words(runtime.engine.words, found), "fleet")
