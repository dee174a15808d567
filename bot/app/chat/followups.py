"""The follow-ups that act on a subject, typed or by button."""

import re

from msgspec.structs import replace

from bot.app.chat import answering, controls
from bot.app.chat.turn import Turn
from bot.app.incidents import paging, watching
from bot.app.service import WithheldError
from bot.model.question import Inquiry, Question
from bot.questions.clusters import Clusters
from bot.report.blocks import Button
from bot.report.markdown import markdown
from bot.store import watches

ACTIONS = ("again", "diff", "watch", "unwatch", "file", "page", "owners")
INLINE_CHARACTERS = 2500  # longer fixed-width text is also attached whole


async def act(turn: Turn, action: str, question: Question) -> None:
    runtime, cluster = turn.runtime, question.cluster
    if action == "unwatch":
        await turn.begin(cluster)
        await turn.say("watch_stopped", count=await watches.remove_all(runtime.database, turn.channel, turn.thread))
    elif action == "owners" and cluster:
        await turn.begin(cluster)
        await _name_owners(turn, cluster, question.release)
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
            if not await _attach(turn, f"{name}.md", content):
                await turn.say("not_uploaded", content=content)


async def inquire(turn: Turn, question: Question, inquiry: Inquiry) -> None:
    runtime = turn.runtime
    if not _is_complete(question):
        await answering.answer(turn, question)
        return
    await turn.begin(question.cluster)
    if inquiry.kind == "compare":
        typed = re.sub(r"^(?:on |the )+| cluster$", "", inquiry.subject)
        await runtime.service.require(turn.asker, typed)
        names = Clusters(await runtime.service.catalogue(turn.asker)).resolve(typed)
        names = tuple(name for name in names if name != question.cluster) or names
        if len(names) != 1:
            value = controls.encode(question)
            buttons = [Button("compare", f"{name} {value}", name) for name in names]
            await turn.send(runtime.blocks.say("which_cluster", buttons, typed=typed, candidates=names))
            return
        inquiry = replace(inquiry, subject=names[0])
    try:
        detail = await runtime.service.inquire(turn.asker, question, inquiry)
    except WithheldError:
        await turn.say("patch_withheld")
        return
    await turn.say("detail", detail=detail)
    if detail.code and (detail.filename or len(detail.code) > INLINE_CHARACTERS):
        await _attach(turn, detail.filename or f"{inquiry.kind}.txt", detail.code)


def _is_complete(question: Question) -> bool:
    return bool(question.cluster and (question.release or question.cluster_only or question.question == "cluster"))


async def _attach(turn: Turn, filename: str, content: str) -> bool:
    return await turn.runtime.outbox.upload(f"{turn.incoming.id}:file", turn.channel, turn.thread, filename, content)


async def _name_owners(turn: Turn, cluster: str, release: str | None) -> None:
    """Asking who the owners are must not wake them, so the mentions are added by an edit."""
    runtime = turn.runtime
    owners = await runtime.service.owners(turn.asker, cluster, release)
    ts = await turn.say("owners", cluster=cluster, owners=owners, as_mentions=False)
    if owners.ids:
        message = runtime.blocks.say("owners", cluster=cluster, owners=owners, as_mentions=True)
        await runtime.outbox.update(turn.channel, ts, message)
