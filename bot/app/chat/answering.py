"""Posting a report, and remembering it as the thread's subject."""

import time
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from bot.app.chat import controls
from bot.app.chat.turn import Turn
from bot.app.incidents import paging, recovery
from bot.app.runtime import Runtime
from bot.app.service import Later
from bot.model.objects import time_of
from bot.model.question import Question
from bot.model.report import Report
from bot.report.blocks import Message
from bot.store import escalations, questions
from bot.store.records import Posted, Summary, Thread

OWNERS_ANSWER_SECONDS = 86400  # how long a pool that an owner named settles the same question for others


class Answer(NamedTuple):
    question: Question  # as it was answered
    report: Report
    leads: list[str]  # the phrases that go above it
    later: Later | None


def summarise(report: Report) -> Summary:
    commit = report.repo.commit.sha if report.repo and report.repo.commit else None
    ready = {f"{row.namespace}/{row.name}".lstrip("/"): (row.ready, row.desired) for row in report.workloads[:200]}
    causes = tuple(sorted({cause.code for cause in report.causes}))
    return Summary(report.state, causes, ready, commit, recovery.troubled_in(report))


def same_subject(one: Question, other: Question) -> bool:
    return (one.cluster, one.release or one.typed_release) == (other.cluster, other.release or other.typed_release)


async def answer(turn: Turn, question: Question, *, compare: bool = False) -> None:
    """With `compare`, the report opens with what has changed since the thread's last one; if nothing has, one line."""
    blocks, state = turn.runtime.blocks, turn.state
    found = await diagnose(turn, question)
    question, report = found.question, found.report
    if compare and state and state.summary and same_subject(state.question, question):
        before, after = state.summary, summarise(report)
        if before == after:
            await turn.send(blocks.say("changes", controls.for_report(question, report), before=before, after=after))
            return
        found = found._replace(leads=[blocks.phrase("changes", before=before, after=after)])
    await post(turn, found)


async def diagnose(turn: Turn, question: Question) -> Answer:
    runtime = turn.runtime
    await turn.begin(question.cluster)
    (report, later), leads = await runtime.service.first_answer(turn.asker, question), []
    if report.state == "not_found" and report.live_match and not question.cluster_only:
        leads.append(runtime.blocks.phrase("not_in_repo", report=report))
        question = _from_the_cluster_alone(question)
        report, later = await runtime.service.first_answer(turn.asker, question)
    if report.state in controls.DIAGNOSED:
        question = replace(question, cluster=report.cluster)
        await turn.begin(question.cluster)
        if question.question != "cluster" and not question.release and report.repo is None:
            question = _from_the_cluster_alone(question)

    if report.escalation and not question.pool:
        settled = await escalations.answered(
            runtime.database, report.escalation.key, time.time() - OWNERS_ANSWER_SECONDS
        )
        if settled:
            question = replace(question, pool=settled.pool)
            report, later = await runtime.service.first_answer(turn.asker, question)
            leads.append(runtime.blocks.phrase("pool_named", user=settled.actor, pool=settled.pool, settled=True))
    return Answer(question, report, leads, later)


async def post(turn: Turn, answer: Answer) -> None:
    runtime, (question, report, leads, later) = turn.runtime, answer
    # The escalation is opened first, so that it reaches PagerDuty even if the report cannot be posted.
    escalated = await paging.escalate(turn, question, report, asked=False) if report.escalation else None
    message = runtime.blocks.report(report, controls.for_report(question, report), "\n".join(leads))
    ts = await turn.send(message)
    runtime.metrics.reports.labels(report.state).inc()
    await remember(runtime, turn.channel, turn.thread, turn.state, question, report, ts, message)
    if escalated:
        await paging.explain(turn, question.cluster, escalated, asked=False)
    if later:  # the commit that is to blame is added by an edit
        report = await later()
        message = runtime.blocks.report(report, controls.for_report(question, report), "\n".join(leads))
        await runtime.outbox.update(turn.channel, ts, message)
        await remember(runtime, turn.channel, turn.thread, turn.state, question, report, ts, message)


def _from_the_cluster_alone(question: Question) -> Question:
    typed = question.typed_release or question.release or question.pod or question.claim
    return replace(question, release=None, typed_release=typed, cluster_only=True)


async def remember(
    runtime: Runtime,
    channel: str,
    thread: str,
    earlier: Thread | None,
    question: Question,
    report: Report,
    ts: str,
    message: Message,
) -> None:
    diagnosed = report.state in controls.DIAGNOSED
    first = Posted(ts, message.text, message.blocks) if diagnosed and report.state != "healthy" else None
    if earlier and earlier.first_report and same_subject(earlier.question, question):
        first = earlier.first_report
    state = Thread(replace(question, readings=()), summarise(report) if diagnosed else None, first)
    before = earlier.summary if earlier and same_subject(earlier.question, question) else None
    if diagnosed and report.state != "unknown":
        await _add_to_timeline(runtime, channel, thread, ts, question, report, before)
    await questions.save_thread(runtime.database, channel, thread, state, time.time())


async def _add_to_timeline(
    runtime: Runtime, channel: str, thread: str, ts: str, question: Question, report: Report, before: Summary | None
) -> None:
    mark, headline = partial(runtime.mark, ts, channel, thread), report.headline
    if report.state == "healthy":
        if before and before.state not in ("healthy", "unknown"):
            await mark("healthy", question, text=headline.what)
        return
    if before and (before.state, before.causes) == (report.state, summarise(report).causes):
        return
    if not before and (
        since := [at for row in report.workloads if row.state != "healthy" and (at := time_of(row.since))]
    ):
        await mark("began", question, at=min(since))
    for change in report.changed[:1]:
        await mark("changed", question, at=time_of(change.at) or time.time(), text=change.summary)
    cause = report.causes[0].code if report.causes else None
    await mark(
        "trouble",
        question,
        cause=cause,
        text=f"{headline.what} {headline.why}".strip(),
        fix=headline.fix or headline.do,
    )
