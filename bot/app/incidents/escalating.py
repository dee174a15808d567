"""An escalation's next step: ping an owner, go on to the next, then to PagerDuty, and tell every thread.

A step only commits deliveries. It waits for neither Slack, PagerDuty nor a diagnosis, so none of them can delay it.
"""

import asyncio
import contextlib
import time
from typing import Any

from msgspec import json
from msgspec.structs import replace

from bot.app.access import Asker
from bot.app.incidents import recovery, severity
from bot.app.runtime import Runtime
from bot.store import deliveries, escalations, watches
from bot.store.leases import Claim
from bot.store.records import OPEN, Delivery, Escalation, Incident, Link, Progress

OPEN_SECONDS = 86400  # then a new question may page again
REPO_SECONDS = 1  # a slow git must not hold up a ping
CLOSING_NOTICES = ("escalation_resolved", "escalation_recovered")
_SILENT = ("paging", "answered", "expired")
_NOT_FOR_PAGERDUTY = ("paging", "unanswered", "expired", "abandoned")  # none says that anybody is on it


async def advance(runtime: Runtime, claim: Claim) -> None:
    database = runtime.database
    escalation = await escalations.get(database, claim.id)
    if escalation is None:
        return
    incident, expires_at = escalation.incident, escalation.created_at + OPEN_SECONDS
    batch: list[Delivery] = []
    if escalation.state in OPEN and await _has_left(runtime, incident):
        await escalations.move(database, claim.id, "abandoned", time.time())
    elif escalation.state == "paging":
        incident, batch = await _step_if_due(runtime, escalation)
    elif incident.announced != escalation.state:
        incident, batch = replace(incident, announced=escalation.state), await _announcements(runtime, escalation)
    elif escalation.state in OPEN and time.time() >= expires_at:
        await escalations.move(database, claim.id, "expired", time.time())
    step_at = max(incident.step_at, escalation.snoozed_until)
    due_at = step_at if escalation.state == "paging" else expires_at if escalation.state in OPEN else None
    await escalations.advance(database, runtime.replica, claim, incident, batch, due_at, time.time())


async def check_recovery(runtime: Runtime, claim: Claim) -> None:
    database = runtime.database
    escalation = await escalations.get(database, claim.id)
    if escalation and escalation.state in OPEN:
        question = escalation.incident.question
        if await _has_left(runtime, escalation.incident):
            await escalations.move(database, claim.id, "abandoned", time.time())
        elif escalation.incident.state != "healthy":  # else a person saw trouble that the bot does not
            look = await recovery.look(
                runtime,
                Asker(escalation.incident.channel, None, owns=question.cluster),
                question,
                json.decode(claim.data, type=Progress),
                escalation.created_at,
                scheduler=severity.is_the_schedulers(escalation.key),
            )
            if not look.recovered:
                await watches.sleep(database, runtime.replica, claim, look.progress, look.again_at)
                return
            await escalations.move(database, claim.id, "recovered", time.time())
    await watches.remove(database, claim)


async def current_owners(runtime: Runtime, incident: Incident) -> tuple[str, ...]:
    """By the config and the repo as they are now; while the repo cannot be read, as they last were.

    Whoever a person has named comes first.
    """
    question, found = incident.question, None
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(REPO_SECONDS):
            found = await runtime.engine.known_owners(question.cluster or "", question.release)
    return tuple(dict.fromkeys([*incident.invited, *(found.ids if found else incident.owners)]))


async def to_threads(runtime: Runtime, escalation: Escalation, subject: str, says: str, **more: Any) -> list[Delivery]:
    notice = replace(Delivery("", escalation.id, f"{subject}:told", "thread", says, actor=escalation.actor), **more)
    links = await escalations.threads(runtime.database, escalation.id)
    return [replace(notice, id=f"{subject}:{link.channel}:{link.thread}", link=link) for link in links]


async def audit(runtime: Runtime, escalation: Escalation, key: str, action: str, detail: str) -> None:
    incident = escalation.incident
    actor, detail = escalation.actor or "whypending", f"{escalation.id} {detail}".strip()
    await runtime.audit(key, actor, incident.channel, action, incident.question.cluster, detail)


async def mark(runtime: Runtime, escalation: Escalation, key: str, kind: str, **more: Any) -> None:
    """In the timeline of every thread that asked."""
    for link in await escalations.threads(runtime.database, escalation.id):
        await runtime.mark(key, link.channel, link.thread, kind, escalation.incident.question, **more)


async def _has_left(runtime: Runtime, incident: Incident) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(REPO_SECONDS):
            return await runtime.engine.has_left(incident.question.cluster or "")
    return False


async def _step_if_due(runtime: Runtime, escalation: Escalation) -> tuple[Incident, list[Delivery]]:
    id, incident, now = escalation.id, escalation.incident, time.time()
    is_handed = escalation.handovers > incident.handovers
    named = escalation.handed_to if is_handed else () if incident.step else incident.invited
    if is_handed:
        invited = tuple(dict.fromkeys([*incident.invited, *named]))
        incident = replace(incident, handovers=escalation.handovers, invited=invited, announced="")
    owners, pinged = await current_owners(runtime, incident), incident.owners[: incident.step]
    if not is_handed and (
        now < escalation.snoozed_until
        or (now < incident.step_at and await _may_be_answered(runtime, escalation, owners))
    ):
        return incident, []

    waiting = (*named, *(owner for owner in owners if owner not in (*pinged, *named)))
    step, step_at = len(pinged) + max(len(named), 1), now + runtime.config.escalation.wait_seconds
    stepped = replace(incident, owners=pinged + waiting, step=step, step_at=step_at)
    batch = []
    for number, owner in list(enumerate(stepped.owners))[len(pinged) : step]:
        subject, link = f"{id}:ping:{number}", Link(incident.channel, incident.thread, incident.asker)
        batch.append(Delivery(subject, id, subject, "thread", "ping", link, owner))
        batch.append(Delivery(f"{subject}:absent", id, subject, "owner", "ping", owner=owner))
    if batch:
        return stepped, batch
    if runtime.pagerduty and incident.step <= len(incident.owners):
        subject = f"{id}:pagerduty"
        return replace(stepped, paged=True), [Delivery(subject, id, subject, "pagerduty", "trigger")]
    await escalations.move(runtime.database, id, "unanswered", now, only_from=["paging"])
    return incident, []


async def _may_be_answered(runtime: Runtime, escalation: Escalation, owners: tuple[str, ...]) -> bool:
    """Whether the last step is worth waiting for: it went to a present owner, and has arrived or still may."""
    incident = escalation.incident
    if incident.step > len(incident.owners):
        target, subject = "pagerduty", f"{escalation.id}:pagerduty"
    else:
        target, subject = incident.owners[incident.step - 1], f"{escalation.id}:ping:{incident.step - 1}"
    if await deliveries.reached_nobody(runtime.database, escalation.id, subject):
        await audit(runtime, escalation, subject, "ping_failed", target)
        return False
    return target == "pagerduty" or target in owners


async def _announcements(runtime: Runtime, escalation: Escalation) -> list[Delivery]:
    state = escalation.state
    subject = f"{escalation.id}:{state}{escalation.handovers or ''}"
    await audit(runtime, escalation, subject, f"escalation_{state}", escalation.pool or "")
    await mark(runtime, escalation, subject, state, actor=escalation.actor, text=escalation.pool or "")
    batch = [] if state in _SILENT else await to_threads(runtime, escalation, subject, f"escalation_{state}")
    if escalation.incident.paged and state not in _NOT_FOR_PAGERDUTY:
        action = "acknowledge" if state in OPEN else "resolve"
        batch.append(Delivery(f"{subject}:pagerduty", escalation.id, subject, "pagerduty", action))
    return batch
