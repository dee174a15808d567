"""What an owner does with a ping: acknowledge it, resolve it, or name the pool."""

import contextlib
import time
from typing import Literal

from msgspec.structs import replace

from bot.app.access import Asker
from bot.app.chat import answering, controls
from bot.app.chat.port import ChatRefusedError
from bot.app.chat.turn import DeclinedError, ElsewhereError, Turn
from bot.app.incidents import delivering, escalating
from bot.escalation import owners
from bot.store import escalations, questions
from bot.store.records import OPEN, Escalation, EscalationState


async def is_owner(turn: Turn, escalation: Escalation) -> bool | None:
    """None when the user may be in an owning group whose members Slack does not give."""
    current = await escalating.current_owners(turn.runtime, escalation.incident)
    if turn.incoming.user in current:
        return True
    groups = [await turn.runtime.chat.group_members(id) for id in current if owners.is_group(id)]
    if any(turn.incoming.user in members for members in groups if members):
        return True
    return None if None in groups else False


async def settle(turn: Turn, escalation: Escalation | None, verb: Literal["acknowledge", "resolve"]) -> None:
    """The escalation's own task tells the threads."""
    if escalation is None:
        await turn.say("escalation_state", escalation=None)
        return
    if verb != "resolve" or turn.incoming.user != escalation.incident.asker:
        await _require_owner(turn, escalation)
    state: EscalationState = "acknowledged" if verb == "acknowledge" else "resolved"
    if not await _move(turn, escalation, state) and (escalation.state, escalation.actor) != (state, turn.incoming.user):
        await turn.say("escalation_state", escalation=await escalations.get(turn.runtime.database, escalation.id))


async def name_pool(turn: Turn, escalation: Escalation, pool: str) -> None:
    """Simulates the pool. If that settles the question, every linked thread gets the new report."""
    runtime, user = turn.runtime, turn.incoming.user
    await _require_owner(turn, escalation)
    if escalation.state not in OPEN and escalation.state != "answered":
        await turn.say("escalation_state", escalation=escalation)
        return
    question = replace(escalation.incident.question, pool=pool)
    if question.cluster and not runtime.serves(question.cluster):
        raise ElsewhereError(question.cluster)
    await turn.audit("pool_named", question.cluster, f"{escalation.id} {pool}")
    asker = Asker(turn.channel, user, owns=question.cluster)
    report = await runtime.service.answer(asker, question)
    settled = bool(report.next_step and report.next_step.layer != 3 and report.state != "unknown")
    await _move(turn, escalation, "answered" if settled else "acknowledged", pool if settled else None)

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


async def _move(turn: Turn, escalation: Escalation, state: EscalationState, pool: str | None = None) -> bool:
    only_from: list[EscalationState] = [earlier for earlier in OPEN if earlier != state]
    if pool:
        only_from.append("answered")  # an owner may correct the answer
    moved = await escalations.move(
        turn.runtime.database,
        escalation.id,
        state,
        time.time(),
        only_from=only_from,
        actor=turn.incoming.user,
        pool=pool,
    )
    turn.runtime.wake.set()
    return moved


async def _require_owner(turn: Turn, escalation: Escalation) -> None:
    """An owner may answer wherever they were pinged. Where owners cannot be told apart, the access rules decide."""
    has_owners = await escalating.current_owners(turn.runtime, escalation.incident)
    owner = await is_owner(turn, escalation) if has_owners else None
    if owner is None:
        await turn.runtime.service.require(turn.asker, escalation.incident.question.cluster)
    elif not owner:
        await turn.audit("denied", escalation.incident.question.cluster)
        raise DeclinedError(turn.runtime.blocks.say("owners_only"))
