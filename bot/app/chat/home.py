"""The app's Home tab: the open escalations and what is stuck, on the clusters that this person may see."""

import asyncio
import time
from functools import partial

from bot.answers.ahead.fleet import in_words
from bot.app import clock, fleet
from bot.app.chat.turn import DeclinedError, Turn
from bot.store import escalations
from bot.store.records import Escalation

MOST_ESCALATIONS = 15


async def publish(turn: Turn) -> None:
    runtime = turn.runtime
    try:
        await turn.begin(None)
    except DeclinedError:
        return  # the tab keeps what it showed
    clusters = (await runtime.service.catalogue(turn.asker)).releases
    found = await fleet.survey(partial(runtime.service.study, turn.asker), list(clusters), runtime.serves)
    own = [one for one in await escalations.still_open(runtime.database) if one.incident.question.cluster in clusters]
    rows = await asyncio.gather(*(_row(turn, one) for one in own[:MOST_ESCALATIONS]))
    values = {"lines": in_words(runtime.engine.words, found).lines, "at": clock.shown(runtime.config, time.time())}
    message = runtime.blocks.say("home", escalations=rows, count=len(own), **values)
    await runtime.chat.publish_home(turn.incoming.user, message)


async def _row(turn: Turn, escalation: Escalation) -> dict[str, object]:
    runtime, incident = turn.runtime, escalation.incident
    is_private = incident.channel.startswith("D") and incident.channel != turn.channel
    return {
        "escalation": escalation,
        "link": None if is_private else await runtime.chat.permalink(incident.channel, incident.thread),
        "since": clock.shown(runtime.config, escalation.created_at),
        "snoozed": clock.shown(runtime.config, escalation.snoozed_until) * (escalation.snoozed_until > time.time()),
    }
