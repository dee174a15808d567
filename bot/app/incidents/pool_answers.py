"""An owner's answer to "which pool?"."""

import contextlib

from msgspec.structs import replace

from bot.app.access import Asker
from bot.app.chat import answering, controls
from bot.app.chat.port import ChatRefusedError
from bot.app.chat.turn import DeclinedError, ElsewhereError, Turn
from bot.app.incidents import delivering, escalating, handling
from bot.store import escalations, questions
from bot.store.records import OPEN, Escalation


async def name_pool(turn: Turn, escalation: Escalation, pool: str) -> None:
    """Simulates the pool. If that settles the question, every linked thread gets the new report."""
    runtime, user = turn.runtime, turn.incoming.user
    await _require_owner(turn, escalation)
    if escalation.state not in OPEN and escalation.state != "answered":
        await turn.confide("escalation_state", escalation=escalation)
        return
    question = replace(escalation.incident.question, pool=pool)
    if question.cluster and not runtime.serves(question.cluster):
        raise ElsewhereError(question.cluster)
    await turn.audit("pool_named", question.cluster, f"{escalation.id} {pool}")
    asker = Asker(turn.channel, user, owns=question.cluster)
    report = await runtime.service.answer(asker, question)
    settled = bool(report.next_step and report.next_step.layer != 3 and report.state != "unknown")
    await handling.move(turn, escalation, "answered" if settled else "acknowledged", pool if settled else None)

    lead = runtime.blocks.phrase("pool_named", user=user, pool=pool, settled=settled)
    readers = {(turn.channel, turn.thread): asker}
    for link in await escalations.threads(runtime.database, escalation.id) if settled else ():
        if await runtime.may_tell(reader := delivering.reader(link, question.cluster), question.cluster):
            readers.setdefault((link.channel, link.thread), reader)
    for (channel, thread), reader in readers.items():
        theirs = await runtime.service.retold(reader, report, question)
        message = runtime.blocks.report(theirs, controls.for_report(question, theirs), lead)
        with contextlib.suppress(ChatRefusedError):
            ts = await runtime.outbox.post(f"{turn.incoming.id}:{channel}:{thread}", channel, thread, message)
            earlier = await questions.thread(runtime.database, channel, thread)
            if settled and (not earlier or answering.same_subject(earlier.question, question)):
                await answering.remember(runtime, channel, thread, earlier, question, theirs, ts, message)


async def _require_owner(turn: Turn, escalation: Escalation) -> None:
    """An owner may answer wherever they were pinged. Where owners cannot be told apart, the access rules decide."""
    has_owners = await escalating.current_owners(turn.runtime, escalation.incident)
    owner = await handling.is_owner(turn, escalation) if has_owners else None
    if owner is None:
        await turn.runtime.service.require(turn.asker, escalation.incident.question.cluster)
    elif not owner:
        await turn.audit("denied", escalation.incident.question.cluster)
        raise DeclinedError(turn.runtime.blocks.say("owners_only"))
