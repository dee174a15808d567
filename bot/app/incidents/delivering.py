"""Makes one delivery. When its service is down, the error passes to the worker, which has the row tried again."""

import asyncio
import contextlib
import logging
import time

from msgspec.structs import replace

from bot.app import clock
from bot.app.access import Asker
from bot.app.chat.port import ChatRefusedError, ChatUnavailableError
from bot.app.incidents import escalating, severity
from bot.app.runtime import Runtime
from bot.escalation.owners import is_group
from bot.escalation.pagerduty import PagerDutyError
from bot.report.blocks import Button, Menu, Message
from bot.store import deliveries, escalations, leases, questions, watches
from bot.store.deliveries import Outcome
from bot.store.leases import Claim
from bot.store.records import Delivery, Escalation, Link

log = logging.getLogger(__name__)
Result = tuple[Outcome, list[Delivery]]  # with what follows from it
MAX_DIRECT_MESSAGES = 10  # for one user group
LINK_SECONDS = 1  # PagerDuty does not wait longer for Slack's permalink
REPORT_SECONDS = 30  # how long a ping waits for the report that it stands under
LATE_SECONDS = 30  # then the threads are told that PagerDuty is not answering
IN_LINE_SECONDS = 30  # only a backstop: the delivery ahead wakes it


async def deliver(runtime: Runtime, claim: Claim) -> None:
    database, now = runtime.database, time.time()
    waiting = await deliveries.waiting(database, claim.id)
    escalation = waiting and await escalations.get(database, waiting.delivery.escalation)
    if not waiting or not escalation:
        await leases.release(database, runtime.replica, claim, None)
        return
    delivery, age = waiting.delivery, now - claim.created_at
    if not waiting.is_next:
        await leases.release(database, runtime.replica, claim, now + IN_LINE_SECONDS)
        return
    if (
        delivery.link
        and age < REPORT_SECONDS
        and await questions.is_unfinished(database, escalation.incident.opened_by)
    ):
        await leases.release(database, runtime.replica, claim, now + min(max(age / 4, 0.02), 1))
        return

    if delivery.way == "pagerduty":
        outcome, following = await _to_pagerduty(runtime, escalation, delivery, age)
    else:
        outcome, following = await _to_slack(runtime, escalation, delivery)
    if outcome == "sent" and delivery.says in ("ping", "trigger"):
        await escalating.audit(runtime, escalation, delivery.subject, "ping", delivery.owner or "pagerduty")
        await escalating.mark(runtime, escalation, delivery.subject, delivery.says, to=(delivery.owner,))
    await deliveries.finish(database, delivery, outcome, following, time.time())
    if outcome != "split":
        runtime.metrics.deliveries.labels(label(delivery.way), outcome).inc()


def label(way: str) -> str:
    """To an operator, finding who is absent is part of the direct message."""
    return "direct" if way == "owner" else way


def reader(link: Link, cluster: str | None) -> Asker:
    is_an_owners = link.asker is None and link.channel.startswith("D")
    return Asker(link.channel, link.asker, owns=cluster if is_an_owners else None)


async def _to_slack(runtime: Runtime, escalation: Escalation, delivery: Delivery) -> Result:
    if delivery.says == "ping" and not await _is_still_needed(runtime, escalation, delivery.owner):
        return "dropped", []
    if delivery.way == "owner":
        return "split", await _direct_messages(runtime, escalation, delivery)
    try:
        if delivery.link is None:
            await _post_direct(runtime, escalation, delivery)
            return "sent", []
        if await _post_in_thread(runtime, escalation, delivery, delivery.link):
            return "sent", []
        outcome: Outcome = "dropped"
    except ChatRefusedError as error:
        log.warning("Slack refused a message of the escalation %s: %s", escalation.id, error)
        outcome = "refused"
    if delivery.says == "ping" and delivery.link:
        return outcome, [replace(delivery, id=f"{delivery.id}:everyone", way="owner", link=None, everyone=True)]
    return outcome, []


async def _is_still_needed(runtime: Runtime, escalation: Escalation, owner: str) -> bool:
    """A ping that was held up wakes nobody once somebody has answered, or for a cluster that is no longer theirs."""
    is_unanswered = escalation.state in ("paging", "unanswered")
    return is_unanswered and owner in await escalating.current_owners(runtime, escalation.incident)


async def _post_in_thread(runtime: Runtime, escalation: Escalation, delivery: Delivery, link: Link) -> bool:
    """False when the thread may no longer hear of this cluster."""
    cluster = escalation.incident.question.cluster
    asker = reader(link, cluster)
    if not await runtime.may_tell(asker, cluster):
        return False
    if delivery.says == "ping":
        message = await _ping(runtime, escalation, asker, delivery.owner, None)
    elif delivery.says == "paged":
        message = runtime.blocks.say("paged", incident=escalation.incident)
    elif delivery.says in ("snoozed", "handed_over", "taken_over"):
        until = clock.shown(runtime.config, delivery.until)
        message = runtime.blocks.say(delivery.says, escalation=escalation, notice=delivery, until=until)
    elif delivery.cause:
        message = runtime.blocks.say(delivery.says, cause=delivery.cause)
    else:
        buttons = [Button("timeline", link.thread)] if delivery.says in escalating.CLOSING_NOTICES else []
        message = runtime.blocks.say(delivery.says, buttons, escalation=replace(escalation, actor=delivery.actor))
    await runtime.outbox.post(delivery.id, link.channel, link.thread, message)
    return True


async def _direct_messages(runtime: Runtime, escalation: Escalation, delivery: Delivery) -> list[Delivery]:
    """One for each of the owner's people who will not see the thread."""
    chat, incident, owner = runtime.chat, escalation.incident, delivery.owner
    present: frozenset[str] | None = frozenset()
    if not delivery.everyone:
        is_private = incident.channel.startswith("D")
        present = frozenset([incident.asker]) if is_private else await chat.channel_members(incident.channel)
    if present is None:
        return []
    people = (await chat.group_members(owner) or ()) if is_group(owner) else (owner,)
    if owner in incident.invited:  # naming a group must not show the cluster to members who may not see it
        cluster = incident.question.cluster or ""
        allowed = (person for person in people if runtime.service.allows(Asker(incident.channel, person), cluster))
        people = tuple(allowed) if is_group(owner) else people
    absent = [person for person in people if person not in present][:MAX_DIRECT_MESSAGES]
    return [replace(delivery, id=f"{delivery.subject}:{person}", way="direct", person=person) for person in absent]


async def _post_direct(runtime: Runtime, escalation: Escalation, delivery: Delivery) -> None:
    incident, person = escalation.incident, delivery.person
    channel = await runtime.chat.direct_channel(person) or person
    asker = Asker(channel, person, owns=incident.question.cluster)
    message = await _ping(runtime, escalation, asker, person, await _permalink(runtime, escalation))
    ts = await runtime.outbox.post(delivery.id, channel, None, message)
    await escalations.link(runtime.database, escalation.id, channel, ts, time.time())


async def _ping(runtime: Runtime, escalation: Escalation, asker: Asker, to: str, link: str | None) -> Message:
    incident = await runtime.service.retold(asker, escalation.incident, escalation.incident.question)
    buttons: list[Button | Menu] = [Button(action, escalation.id) for action in ("acknowledge", "snooze", "resolve")]
    if pools := [pool for pool in incident.pools if len(pool) < 130]:
        buttons.append(Menu("pool", escalation.id, pools))
    wait = runtime.config.escalation.wait_seconds
    return runtime.blocks.say("ping", buttons, owner=to, incident=incident, link=link, wait=wait)


async def _permalink(runtime: Runtime, escalation: Escalation) -> str | None:
    with contextlib.suppress(TimeoutError, ChatUnavailableError):
        async with asyncio.timeout(LINK_SECONDS):
            return await runtime.chat.permalink(escalation.incident.channel, escalation.incident.thread)
    return None


async def _to_pagerduty(runtime: Runtime, escalation: Escalation, delivery: Delivery, age: float) -> Result:
    async def notices(subject: str, says: str, cause: str = "") -> list[Delivery]:
        is_page = delivery.says == "trigger"
        return await escalating.to_threads(runtime, escalation, subject, says, cause=cause) if is_page else []

    try:
        await _send_event(runtime, escalation, delivery, age)
    except PagerDutyError as error:
        if not error.transient:
            log.warning("PagerDuty refused an event of the escalation %s: %s", escalation.id, error)
            return "refused", await notices(delivery.subject, "page_failed", str(error))
        if age > LATE_SECONDS:
            late = await notices(f"{delivery.subject}:late", "page_delayed", str(error))
            await deliveries.add(runtime.database, late, time.time())
        raise
    return "sent", await notices(delivery.subject, "paged")


async def _send_event(runtime: Runtime, escalation: Escalation, delivery: Delivery, age: float) -> None:
    if runtime.pagerduty is None:  # another replica, or the next start, may have the key
        raise PagerDutyError("PAGERDUTY_ROUTING_KEY is not set", transient=age < escalating.OPEN_SECONDS)
    if delivery.says != "trigger":
        await runtime.pagerduty.update(escalation.id, "resolve" if delivery.says == "resolve" else "acknowledge")
        return
    incident, cluster = escalation.incident, escalation.incident.question.cluster or ""
    progress = await watches.progress(runtime.database, escalation.id)
    impact = progress.severity if progress and progress.severity else incident.severity
    details = {"why": incident.why, "question": incident.ask, "evidence": incident.evidence}
    link, level = await _permalink(runtime, escalation), severity.capped(runtime.config, cluster, impact)
    await runtime.pagerduty.trigger(escalation.id, incident.what, cluster, details, link, level)
