"""Posting a report, and remembering it as the thread's subject."""

import time

from msgspec.structs import replace

from bot.app.chat import controls
from bot.app.chat.turn import Turn
from bot.app.incidents import paging, recovery
from bot.app.runtime import Runtime
from bot.model.question import Question
from bot.model.report import Report
from bot.report.blocks import Message
from bot.store import escalations, questions
from bot.store.records import Posted, Summary, Thread

OWNERS_ANSWER_SECONDS = 86400  # how long a pool that an owner named settles the same question for others


def summarise(report: Report) -> Summary:
    commit = report.repo.commit.sha if report.repo and report.repo.commit else None
    ready = {f"{row.namespace}/{row.name}".lstrip("/"): (row.ready, row.desired) for row in report.workloads[:200]}
    causes = tuple(sorted({cause.code for cause in report.causes}))
    return Summary(report.state, causes, ready, commit, recovery.troubled_in(report))


def same_subject(one: Question, other: Question) -> bool:
    return (one.cluster, one.release or one.typed_release) == (other.cluster, other.release or other.typed_release)


async def answer(turn: Turn, question: Question, *, compare: bool = False) -> None:
    """With `compare`, the report opens with what has changed since the thread's last one."""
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
    if compare and turn.state and turn.state.summary and same_subject(turn.state.question, question):
        leads = [runtime.blocks.phrase("changes", before=turn.state.summary, after=summarise(report))]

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
    await questions.save_thread(runtime.database, channel, thread, state, time.time())
