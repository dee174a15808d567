"""The follow-ups on one release, typed or by button."""

import contextlib
import re

from msgspec.structs import replace

from bot.answers import terms
from bot.app.chat import answering, controls
from bot.app.chat.subjects import Request
from bot.app.chat.turn import Turn
from bot.app.incidents import paging, watching
from bot.app.service import WithheldError
from bot.model.question import Inquiry, Question
from bot.model.report import Detail
from bot.questions import details
from bot.questions.comparison import compared
from bot.report.blocks import Button
from bot.report.markdown import markdown
from bot.store import watches

ACTIONS = ("again", "diff", "watch", "file", "page", "owners")
INLINE_CHARACTERS = 2500  # longer fixed-width text is also attached whole
_AS_ACTION = {"again": "again", "watch": "watch", "owner": "owners", "show": "file"}


async def follow_up(turn: Turn, request: Request) -> None:
    intent, question = request.intent, request.question
    if question is None:
        await say_no_subject(turn)
    elif inquiry := details.inquiry(intent, turn.incoming.text, request.named):
        await inquire(turn, question, inquiry)
    elif intent in ("impact", "changes", "fix"):
        await _part_of_a_report(turn, intent, question)
    elif intent in _AS_ACTION:
        await act(turn, _AS_ACTION[intent], question)
    elif turn.incoming.addressed:
        await turn.begin(None)
        await turn.say("unclear_what_if" if intent == "what_if" else "unclear_why_not")


async def _part_of_a_report(turn: Turn, intent: str, asked: Question) -> None:
    runtime = turn.runtime
    found = await answering.diagnose(turn, asked)
    question, report = found.question, found.report
    if report.state not in controls.DIAGNOSED:
        await answering.post(turn, found)
        return
    report = await found.later() if found.later and intent != "impact" else report
    patch, step = None, report.next_step
    if intent == "fix" and step and step.verified and step.changes:
        with contextlib.suppress(WithheldError):
            patch = await runtime.service.inquire(turn.asker, question, Inquiry("diff"))
    macro = {"impact": "impact", "changes": "what_changed", "fix": "fix"}[intent]
    buttons = [] if turn.state else controls.offer(question)
    await turn.send(runtime.blocks.say(macro, buttons, report=report, patch=patch))


async def say_no_subject(turn: Turn) -> None:
    await turn.begin(None)
    await turn.say("no_subject")


async def offer(turn: Turn, request: Request) -> None:
    await turn.send(turn.runtime.blocks.say("not_understood", controls.offer(request.named)))


async def unwatch(turn: Turn, request: Request) -> None:
    """In a thread, its watches. Outside one, or with "all", this person's own in the channel."""
    database, incoming, named = turn.runtime.database, turn.incoming, request.named
    await turn.begin(request.earlier.cluster if request.earlier else None)
    count = await watches.remove_all(database, turn.channel, turn.thread)
    if not incoming.in_thread or details.has(incoming.text, "all (?:of )?my"):
        count += await watches.remove_own(database, turn.channel, incoming.user, named.release, named.cluster)
    await turn.say("watch_stopped", count=count)


async def explain(turn: Turn, request: Request) -> None:
    runtime, text = turn.runtime, turn.incoming.text
    question = request.question if request.question and _is_complete(request.question) else None
    if question and (path := details.inquiry("explain", text, request.named)):
        await inquire(turn, question, path)
    elif question or terms.asked_about(text):
        await turn.begin(question.cluster if question else None)
        report = await runtime.service.answer(turn.asker, question) if question else None
        await show(turn, terms.explained(runtime.engine.words, terms.asked_about(text), report), "explain")
    else:
        await say_no_subject(turn)


async def compare(turn: Turn, request: Request) -> None:
    runtime = turn.runtime
    found = compared(turn.incoming.text, request.catalogue, request.earlier or request.question)
    if found is None:
        await say_no_subject(turn)
    elif len(found.clusters) == 1 or not _is_complete(found.question):
        await inquire(turn, found.question, Inquiry("compare", "".join(found.clusters[:1]), release=found.release))
    elif turn.incoming.addressed or found.clusters:
        await turn.begin(found.question.cluster)
        await runtime.service.require(turn.asker, found.unknown)
        buttons = [Button("compare", f"{name} {controls.encode(found.question)}", name) for name in found.clusters]
        await turn.send(runtime.blocks.say("which_cluster", buttons, typed=found.unknown, candidates=found.clusters))


async def act(turn: Turn, action: str, question: Question) -> None:
    runtime, cluster = turn.runtime, question.cluster
    if action == "owners" and cluster:
        await turn.begin(cluster)
        owners = await runtime.service.owners(turn.asker, cluster, question.release)
        await turn.say_quietly("owners", cluster=cluster, owners=owners)
    elif action == "diff":
        await inquire(turn, question, Inquiry("diff"))
    elif action == "again" or not (_is_complete(question) or (action == "page" and cluster)):
        await answering.answer(turn, question, compare=True)
    elif action == "watch":
        await turn.begin(cluster)
        await watching.start(turn, question)
    else:
        await turn.begin(cluster)
        report = await runtime.service.answer(turn.asker, question)
        if action == "page":
            await paging.explain(turn, cluster, await paging.escalate(turn, question, report, asked=True), asked=True)
        else:
            name = re.sub(r"[^\w.-]", "_", "-".join(filter(None, [report.release, report.cluster])))
            content = markdown(report, runtime.config.report.templates)
            if not await turn.attach(f"{name}.md", content):
                await turn.say("not_uploaded", content=content)


async def inquire(turn: Turn, question: Question, inquiry: Inquiry) -> None:
    runtime = turn.runtime
    if question.cluster and question.typed_release and not question.release_candidates:
        question = replace(question, cluster_only=True)  # it may run there, though the repo lacks it
    if not _is_complete(question):
        await answering.answer(turn, question)
        return
    await turn.begin(question.cluster)
    try:
        detail = await runtime.service.inquire(turn.asker, question, inquiry)
    except WithheldError:
        await turn.say("patch_withheld")
        return
    await show(turn, detail, inquiry.kind)


async def show(turn: Turn, detail: Detail, name: str) -> None:
    await turn.say("detail", detail=detail)
    if detail.code and (detail.filename or len(detail.code) > INLINE_CHARACTERS):
        await turn.attach(detail.filename or f"{name}.txt", detail.code)


def _is_complete(question: Question) -> bool:
    return bool(question.cluster and (question.release or question.cluster_only or question.question == "cluster"))
