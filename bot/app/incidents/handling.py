"""What a person does with an escalation: take it, pause it, pass it on or close it.

An owner may, wherever they were pinged, and so may anyone who may ask about its cluster.
"""

import time
from datetime import datetime
from typing import Any

from bot.app.access import Asker
from bot.app.chat.turn import DeclinedError, Turn
from bot.app.incidents import escalating
from bot.escalation import owners
from bot.questions.durations import pause_end
from bot.store import deliveries, escalations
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


async def acknowledge(turn: Turn, escalation: Escalation) -> None:
    await _require_a_say(turn, escalation)
    user = turn.incoming.user
    if escalation.state != "acknowledged" or escalation.actor == user:
        await _settle(turn, escalation, "acknowledged")
    elif await escalations.move(turn.runtime.database, escalation.id, "acknowledged", time.time(), actor=user):
        await _announce(turn, escalation, "taken_over", to=(escalation.actor or "",))


async def resolve(turn: Turn, escalation: Escalation) -> None:
    await _require_a_say(turn, escalation)
    await _settle(turn, escalation, "resolved")


async def snooze(turn: Turn, escalation: Escalation) -> None:
    await _require_a_say(turn, escalation)
    runtime = turn.runtime
    end = pause_end(turn.incoming.text, datetime.fromtimestamp(turn.received_at, runtime.config.slack.zone()))
    if end is None or not 0 < end.timestamp() - turn.received_at <= escalating.OPEN_SECONDS:
        await turn.confide("unclear_snooze")
    elif await escalations.snooze(runtime.database, escalation.id, end.timestamp(), time.time()):
        await _announce(turn, escalation, "snoozed", until=end.timestamp())
    else:
        await _say_state(turn, escalation)


async def hand_over(turn: Turn, escalation: Escalation, to: tuple[str, ...]) -> None:
    """With nobody named, to the next owner."""
    await _require_a_say(turn, escalation)
    await require_they_may_see(turn, escalation.incident.question.cluster or "", to)
    if escalation.state not in OPEN:
        await _say_state(turn, escalation)
        return
    await _announce(turn, escalation, "handed_over", to=to)
    await escalations.hand_over(turn.runtime.database, escalation.id, to, time.time())
    turn.runtime.wake.set()


async def require_they_may_see(turn: Turn, cluster: str, people: tuple[str, ...]) -> None:
    """A ping shows the incident, so it cannot be sent to someone whom the rules keep from the cluster."""
    runtime = turn.runtime
    users = (person for person in people if not owners.is_group(person))
    barred = [user for user in users if not runtime.service.allows(Asker(turn.channel, user), cluster)]
    if barred and not set(barred) <= set((await runtime.engine.owners(cluster, None)).ids):
        await turn.audit("denied", cluster)
        raise DeclinedError(runtime.blocks.say("cannot_hand_over", people=barred))


async def move(turn: Turn, escalation: Escalation, state: EscalationState, pool: str | None = None) -> bool:
    """The escalation's own task tells the threads."""
    only_from: list[EscalationState] = [earlier for earlier in OPEN if earlier != state]
    if pool:
        only_from.append("answered")  # an owner may correct the answer
    database, user = turn.runtime.database, turn.incoming.user
    moved = await escalations.move(
        database, escalation.id, state, time.time(), only_from=only_from, actor=user, pool=pool
    )
    turn.runtime.wake.set()
    return moved


async def _settle(turn: Turn, escalation: Escalation, state: EscalationState) -> None:
    if not await move(turn, escalation, state) and (escalation.state, escalation.actor) != (state, turn.incoming.user):
        await _say_state(turn, escalation)


async def _say_state(turn: Turn, escalation: Escalation) -> None:
    await turn.confide("escalation_state", escalation=await escalations.get(turn.runtime.database, escalation.id))


async def _announce(turn: Turn, escalation: Escalation, says: str, **more: Any) -> None:
    """In the audit log, the timeline and every linked thread."""
    runtime, key, user = turn.runtime, turn.incoming.id, turn.incoming.user
    detail = " ".join([escalation.id, *more.get("to", ()), turn.incoming.text[:200]]).strip()
    await turn.audit(f"escalation_{says}", escalation.incident.question.cluster, detail)
    await escalating.mark(runtime, escalation, key, says, actor=user, **more)
    notices = await escalating.to_threads(runtime, escalation, key, says, actor=user, **more)
    await deliveries.add(runtime.database, notices, time.time())
    runtime.wake.set()


async def _require_a_say(turn: Turn, escalation: Escalation) -> None:
    cluster = escalation.incident.question.cluster
    if not turn.runtime.service.allows(turn.asker, cluster or "") and not await is_owner(turn, escalation):
        await turn.runtime.service.require(turn.asker, cluster)
