"""Answers under another app's alert, unasked: one report for each cause, and nothing when there is nothing to say."""

import asyncio
import contextlib
import time

from msgspec.structs import replace

from bot.app.chat import answering, controls, subjects
from bot.app.chat.outbox import digest
from bot.app.chat.turn import Turn
from bot.app.service import ForbiddenError
from bot.model.question import Catalogue, Question
from bot.model.report import Report
from bot.questions import context
from bot.questions.alerts import parse_alert, topic
from bot.store import alerts, moments

MOST_SUBJECTS = 10  # of one message
COUNT_SECONDS = 1  # a storm's count is edited once it has stood still for this long
COUNT_EVERY = 50  # and after so many alerts
_SCHEDULING = ("pending", "pvc_pending", "wrong_node", "not_created")


async def handle(turn: Turn) -> None:
    turn.admitted = True  # the rate limit is for people: a storm has to be counted
    catalogue = await turn.runtime.service.catalogue(turn.asker)
    alert = parse_alert(turn.incoming.attached, catalogue, subjects.default_cluster(turn))
    if alert is None:
        return
    places = [one for question in (alert.question, *alert.others) for one in _placed(question, catalogue)]
    served = [question for question in places if turn.runtime.serves(question.cluster)]
    for question in served[:MOST_SUBJECTS] or places[:1]:  # one message is one replica's work
        with contextlib.suppress(ForbiddenError):
            await (_clear(turn, question) if alert.is_over else _answer(turn, question, len(places) == 1))


def _placed(question: Question, catalogue: Catalogue) -> list[Question]:
    """An alert that names no cluster is tried on each one that has its release."""
    question = context.on_its_only_cluster(question, catalogue)
    if question.cluster:
        return [question]
    open_to = question.cluster_candidates or (() if question.typed_cluster else catalogue.releases)
    homes = [cluster for cluster in open_to if question.release in catalogue.releases[cluster]]
    return [replace(question, cluster=home, typed_cluster=None, cluster_candidates=()) for home in homes]


def _subject(question: Question) -> str:
    name = question.pod or question.claim or question.release or question.typed_release
    return digest(f"{question.cluster}/{question.namespace}/{name}")


async def _clear(turn: Turn, question: Question) -> None:
    runtime = turn.runtime
    for thread in await alerts.cleared(runtime.database, turn.channel, _subject(question)):
        first = next(iter(await moments.of_thread(runtime.database, turn.channel, thread)), None)
        about = Question(None, first.subject, first.cluster) if first else question
        await runtime.mark(turn.incoming.id, turn.channel, thread, "alert_cleared", about)


async def _answer(turn: Turn, asked: Question, is_only: bool) -> None:
    runtime, text = turn.runtime, turn.incoming.attached
    # Without the pod's name, the alerts of one release's replicas share a diagnosis.
    found = await answering.diagnose(turn, replace(asked, pod=None, readings=()) if asked.release else asked)
    question, report = found.question, found.report
    is_sure = is_only and topic(text) == "scheduling" and question.question != "cluster"
    if report.state not in (controls.DIAGNOSED if is_sure else _SCHEDULING):
        return
    cause = _cause(question, report)
    first, number = await alerts.fired(runtime.database, turn.channel, turn.thread, _subject(asked), cause, time.time())
    if first == turn.thread:
        # Named by its thread and cause, so that an edit of the alert does not post it again.
        own = replace(turn.incoming, id=f"{turn.channel}:{turn.thread}#{cause}")
        # Not the alert's text: label values come without their names, so a secret among them cannot be recognised.
        about = question.release or question.typed_release or ""
        await runtime.audit(own.id, own.user, own.channel, "alert", question.cluster, about)
        await runtime.mark(own.id, turn.channel, turn.thread, "alert", question, at=turn.received_at)
        reporter = Turn(runtime, own, turn.received_at, turn.channel, turn.thread, turn.state, admitted=True)
        await answering.post(reporter, found)
    elif number > 1:
        await _count(turn, first, cause, number)


def _cause(question: Question, report: Report) -> str:
    """Equal for releases that one fault holds back, such as a full pool."""
    root = next(iter(report.causes), None)
    if report.unreachable:
        return digest(f"{question.cluster}/unreachable")
    own = (root and root.shared) or question.release or question.typed_release
    return digest(f"{question.cluster}/{root.code if root else report.state}/{own}")


async def _count(turn: Turn, thread: str, cause: str, number: int) -> None:
    runtime = turn.runtime
    await asyncio.sleep(COUNT_SECONDS)
    count = await alerts.count(runtime.database, turn.channel, cause)
    if count == number or number % COUNT_EVERY == 0:
        await turn.wait_for_earlier(thread)  # the report goes first
        message = runtime.blocks.say("alert_count", count=count)
        ts = await runtime.outbox.post(f"{turn.channel}:{thread}:{cause}:count", turn.channel, thread, message)
        count = await alerts.count(runtime.database, turn.channel, cause)
        await runtime.outbox.update(turn.channel, ts, runtime.blocks.say("alert_count", count=count))
