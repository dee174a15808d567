"""A question's row, from claimed to finished."""

import logging
import time

from msgspec import json
from msgspec.structs import replace

from bot.app.chat import answering, controls, followups, messages
from bot.app.chat.outbox import digest
from bot.app.chat.port import ChatRefusedError, ChatUnavailableError
from bot.app.chat.turn import DeclinedError, ElsewhereError, NotYetError, Turn
from bot.app.incidents import owner_replies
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
_ESCALATION_ACTIONS = ("acknowledge", "resolve", "pool")


async def handle(runtime: Runtime, claim: Claim) -> None:
    database = runtime.database
    incoming = json.decode(claim.data, type=Incoming)
    turn = Turn(runtime, incoming, claim.created_at, incoming.channel, incoming.thread)
    try:
        if incoming.in_thread:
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
    if incoming.foreign and not runtime.config.slack.allow_external:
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
        else:
            await messages.handle(turn)
    except DeclinedError as declined:
        await turn.send(declined.message)
    except ForbiddenError as error:
        await turn.refuse(error)
    except ElsewhereError as elsewhere:
        if claim.cluster != elsewhere.cluster:
            raise
        await turn.say("unserved", cluster=elsewhere.cluster)
    except InputError as error:
        if incoming.addressed or turn.admitted:
            await turn.say("bad_input", cause=str(error))
    except (ChatUnavailableError, StoreError, NotYetError):
        raise
    except Exception as error:
        if isinstance(error, ChatRefusedError) and "blocks" not in str(error):
            raise
        reference = digest(incoming.id)[:8]
        runtime.metrics.faults.labels("bug").inc()
        log.exception("could not answer", extra={"fields": {"reference": reference}})
        if incoming.addressed or turn.admitted:
            await turn.send(runtime.blocks.say("failed", reference=reference), "failed")


async def _open_thread(turn: Turn) -> None:
    """A slash command has no message to reply under, so one is posted: in private, where the channel will not do."""
    incoming, runtime = turn.incoming, turn.runtime
    message = runtime.blocks.say("asked", user=incoming.user, text=incoming.text)
    if runtime.config.slack.allow_external or not await runtime.chat.is_shared(incoming.channel):
        try:
            turn.thread = await runtime.outbox.post(f"{incoming.id}:root", turn.channel, None, message)
        except ChatRefusedError as error:
            log.info("answering in private, as %s gave %s", turn.channel, error)
        else:
            return
    turn.channel = await runtime.chat.direct_channel(incoming.user) or incoming.user
    turn.thread = await runtime.outbox.post(f"{incoming.id}:private-root", turn.channel, None, message)


async def _click(turn: Turn) -> None:
    action, value = turn.incoming.action, turn.incoming.value
    if action in _ESCALATION_ACTIONS:
        id, _, pool = value.partition(" ")
        escalation = await escalations.get(turn.runtime.database, id)
        if escalation and action == "pool":
            await owner_replies.name_pool(turn, escalation, pool)
        else:
            await owner_replies.settle(turn, escalation, "resolve" if action == "resolve" else "acknowledge")
        return
    other, _, value = value.partition(" ") if action == "compare" else ("", "", value)
    question = controls.decode(value)
    if question is None:
        await turn.say("no_subject")
    elif action == "compare":
        await followups.inquire(turn, question, Inquiry("compare", other))
    elif action in followups.ACTIONS:
        await followups.act(turn, action, question)
    else:
        question = context.resolved_again(question, await turn.runtime.service.catalogue(turn.asker))
        await answering.answer(turn, replace(question, question=question.question or "pending"))
