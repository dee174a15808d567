"""A question's row, from claimed to finished."""

import logging
import time

from msgspec import json
from msgspec.structs import replace

from bot.app.chat import alerts, answering, controls, home, messages
from bot.app.chat.outbox import digest
from bot.app.chat.port import ChatRefusedError, ChatUnavailableError
from bot.app.chat.replies import history, release
from bot.app.chat.turn import DeclinedError, ElsewhereError, NotYetError, Turn
from bot.app.incidents import handling, pool_answers
from bot.app.runtime import Runtime
from bot.app.service import ForbiddenError
from bot.errors import InputError
from bot.model.question import Inquiry
from bot.questions import context
from bot.store import escalations, leases, questions
from bot.store.database import StoreError
from bot.store.leases import Claim
from bot.store.records import Incoming

log = logging.getLogger(__name__)
GIVE_UP_SECONDS = 86400
_ANSWERS = {"acknowledge": handling.acknowledge, "snooze": handling.snooze, "resolve": handling.resolve}
_ESCALATION_ACTIONS = (*_ANSWERS, "pool")


async def handle(runtime: Runtime, claim: Claim) -> None:
    database = runtime.database
    incoming = json.decode(claim.data, type=Incoming)
    turn = Turn(runtime, incoming, claim.created_at, incoming.channel, incoming.thread)
    try:
        if incoming.in_thread or incoming.edited:
            if incoming.action not in (*_ESCALATION_ACTIONS, "page"):
                await turn.wait_for_earlier(turn.thread)
            turn.state = await questions.thread(database, turn.channel, turn.thread)
        if time.time() - claim.created_at < GIVE_UP_SECONDS:
            await _reply(turn, claim)
    except NotYetError:
        pause = min(max((time.time() - claim.created_at) / 4, 0.02), 2)
        await leases.release(database, runtime.replica, claim, time.time() + pause)
        runtime.wake.set()
        return
    except ElsewhereError as elsewhere:
        await leases.release(database, runtime.replica, claim, time.time(), cluster=elsewhere.cluster)
        return
    except ChatRefusedError as error:
        runtime.metrics.faults.labels("slack").inc()
        log.warning("Slack refused the answer in %s: %s", turn.channel, error)
    await questions.finish(database, claim.id)
    runtime.metrics.answer_seconds.observe(time.time() - claim.created_at)


async def _reply(turn: Turn, claim: Claim) -> None:
    """Turns every fault that a retry would not mend into one message."""
    incoming, runtime = turn.incoming, turn.runtime
    if not runtime.config.slack.allow_external and await _is_an_outsider(turn):
        await turn.audit("denied_external", None)
        return
    if incoming.kind == "command":
        await _open_thread(turn)
        await questions.place(runtime.database, claim.id, turn.channel, turn.thread)
    try:
        if incoming.shared and not runtime.config.slack.allow_external:
            await turn.audit("denied_external", None)
            await turn.say("shared_channel")
        elif incoming.kind == "click":
            await _click(turn)
        elif incoming.kind == "home":
            await home.publish(turn)
        elif incoming.is_alert:
            await alerts.handle(turn)
        else:
            await messages.handle(turn)
    except DeclinedError as declined:
        await turn.whisper(declined.message)
    except ForbiddenError as error:
        await turn.refuse(error)
    except ElsewhereError as elsewhere:
        if claim.cluster != elsewhere.cluster:
            raise
        if _is_awaited(turn):
            await turn.say("unserved", cluster=elsewhere.cluster)
    except InputError as error:
        if _is_awaited(turn):
            await turn.say("bad_input", cause=str(error))
    except (ChatUnavailableError, StoreError, NotYetError):
        raise
    except Exception as error:
        if isinstance(error, ChatRefusedError) and "blocks" not in str(error):
            raise
        reference = digest(incoming.id)[:8]
        runtime.metrics.faults.labels("bug").inc()
        log.exception("could not answer", extra={"fields": {"reference": reference}})
        if _is_awaited(turn):
            await turn.send(runtime.blocks.say("failed", reference=reference), "failed")


def _is_awaited(turn: Turn) -> bool:
    incoming = turn.incoming
    return (incoming.addressed or turn.admitted) and not incoming.is_alert and incoming.kind != "home"


async def _is_an_outsider(turn: Turn) -> bool:
    incoming = turn.incoming
    return incoming.foreign and not (incoming.in_grid and await turn.runtime.chat.is_shared(incoming.channel) is False)


async def _open_thread(turn: Turn) -> None:
    """A slash command has no message to reply under, so one is posted: in private, where the channel will not do.

    A shortcut's goes under the message that was chosen.
    """
    incoming, runtime = turn.incoming, turn.runtime
    asked = runtime.blocks.say("asked", user=incoming.user, text=incoming.text)
    message = runtime.blocks.say("asked_about", user=incoming.user) if incoming.thread else asked
    if runtime.config.slack.allow_external or not await runtime.chat.is_shared(incoming.channel):
        try:
            ts = await runtime.outbox.post(f"{incoming.id}:root", turn.channel, incoming.thread or None, message)
        except ChatRefusedError as error:
            log.info("answering in private, as %s gave %s", turn.channel, error)
        else:
            turn.thread = incoming.thread or ts
            return
    turn.channel = await runtime.chat.direct_channel(incoming.user) or incoming.user
    turn.thread = await runtime.outbox.post(f"{incoming.id}:private-root", turn.channel, None, message)


async def _click(turn: Turn) -> None:
    action, value = turn.incoming.action, turn.incoming.value
    if action in _ESCALATION_ACTIONS:
        id, _, pool = value.partition(" ")
        escalation = await escalations.get(turn.runtime.database, id)
        if escalation is None:
            await turn.confide("escalation_state", escalation=None)
        elif action == "pool":
            await pool_answers.name_pool(turn, escalation, pool)
        else:
            await _ANSWERS[action](turn, escalation)
        return
    if action == "timeline":
        await history.timeline(turn)
        return
    if action.startswith("mean_") and (meant := controls.decode_meant(value)):
        turn.incoming, turn.thread = replace(turn.incoming, text=meant.text), meant.thread
        turn.state = await questions.thread(turn.runtime.database, turn.channel, turn.thread)
        await messages.handle_as(turn, meant.intent, controls.decode(meant.subject))
        return
    other, _, value = value.partition(" ") if action == "compare" else ("", "", value)
    question = controls.decode(value)
    if question is None:
        await turn.say("no_subject")
    elif action == "compare":
        await release.inquire(turn, question, Inquiry("compare", other))
    elif action in release.ACTIONS:
        await release.act(turn, action, question)
    else:
        question = context.resolved_again(question, await turn.runtime.service.catalogue(turn.asker))
        await answering.answer(turn, replace(question, question=question.question or "pending"))
