"""Opening an escalation, or joining the one that an incident already has."""

import time

from msgspec.structs import replace

from bot.app.chat.outbox import digest
from bot.app.chat.turn import Turn
from bot.app.incidents import recovery, severity
from bot.escalation.owners import Owners
from bot.model.question import Question
from bot.model.report import Report
from bot.store import escalations
from bot.store.records import Escalation, Incident


async def escalate(
    turn: Turn, question: Question, report: Report, *, asked: bool, to: tuple[str, ...] = ()
) -> Escalation | Owners:
    """Needs nothing of Slack. Gives the owners, of whom there are none, when nobody can be paged.

    `asked`: a person wanted this, and the bot did not decide it. `to`: whom they named.
    """
    runtime, cluster = turn.runtime, question.cluster or ""
    found = await runtime.service.owners(turn.asker, cluster, question.release)
    if not found.ids and not to and not runtime.pagerduty:
        await turn.audit("no_owner", cluster)
        return found

    incident = Incident(
        question=replace(question, readings=()),
        channel=turn.channel,
        thread=turn.thread,
        asker=turn.asker.user or "",
        owners=found.ids,
        state=report.state,
        what=report.headline.what,
        why=report.headline.why,
        evidence=tuple(line for cause in report.causes[:2] for line in cause.evidence[:3]),
        ask=report.escalation.question if report.escalation else "",
        pools=report.escalation.pools if report.escalation else (),
        troubled=recovery.troubled_in(report),
        severity=severity.of(report),
        opened_by=turn.incoming.id.partition("#")[0],
        invited=to,
    )
    id = _id(turn)
    key = report.escalation.key if report.escalation else f"{cluster}/{question.release or question.typed_release}"
    escalation = await escalations.open_or_join(runtime.database, id, key, incident, time.time())
    if asked and escalation.id != id and escalation.state == "unanswered" and not escalation.incident.paged:
        await escalations.move(runtime.database, escalation.id, "expired", time.time(), only_from=["unanswered"])
        escalation = await escalations.open_or_join(runtime.database, id, key, incident, time.time())
    runtime.wake.set()
    await turn.audit("escalation_opened" if escalation.id == id else "escalation_joined", cluster, escalation.id)
    if asked:
        await runtime.mark(turn.incoming.id, turn.channel, turn.thread, "escalated", question, actor=turn.incoming.user)
    return escalation


async def explain(turn: Turn, cluster: str | None, outcome: Escalation | Owners, *, asked: bool) -> None:
    """Says why `escalate` paged nobody new: each time that a person `asked`, else once in a thread."""
    runtime, here = turn.runtime, f"{turn.channel}:{turn.thread}"
    if isinstance(outcome, Owners):
        key = f"{turn.incoming.id if asked else f'{here}:{cluster}'}:no-owner"
        message = runtime.blocks.say("no_owner", cluster=cluster, owners=outcome)
    else:
        first = outcome.incident
        if outcome.id == _id(turn) or (not asked and (first.channel, first.thread) == (turn.channel, turn.thread)):
            return
        key = f"{turn.incoming.id if asked else f'{outcome.id}:{here}'}:joined"
        link = await runtime.chat.permalink(first.channel, first.thread)
        message = runtime.blocks.say("already_escalated", escalation=outcome, link=link)
    await runtime.outbox.post(key, turn.channel, turn.thread, message)


def was_opened_by(turn: Turn, escalation: Escalation) -> bool:
    return escalation.id == _id(turn)


def _id(turn: Turn) -> str:
    return digest(turn.incoming.id)[:12]
