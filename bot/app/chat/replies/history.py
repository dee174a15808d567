"""Earlier threads on a release or a cause, and the timeline of this one."""

from itertools import pairwise

from bot.app import clock
from bot.app.chat.subjects import Request
from bot.app.chat.turn import Turn
from bot.model.question import Question
from bot.questions import context, details
from bot.store import moments
from bot.store.records import ENDINGS, Moment

MOST_THREADS = 6
INLINE_MOMENTS = 25  # a longer timeline is also attached whole
_TIMELINE = r"time ?line|chronology|post-?mortem|rca|play by play|sequence|so far|incident log|with times|recap this"


async def reply(turn: Turn, request: Request) -> None:
    if turn.incoming.in_thread and details.has(turn.incoming.text, _TIMELINE):
        await timeline(turn)
        return
    runtime, named, question = turn.runtime, request.named, request.question or Question("cluster")
    await turn.begin(None)
    await runtime.service.require(turn.asker, question.cluster or question.typed_cluster)
    clusters = request.clusters
    subject = question.release or question.typed_release
    own = [m for m in await moments.of_thread(runtime.database, turn.channel, turn.thread) if m.kind == "trouble"]
    cause = next((m.cause for m in reversed(own) if m.subject == subject), None)
    if context.has_cluster(named) and not context.has_release(named):
        subject = cause = None

    threads: dict[tuple[str, str], Moment] = {}  # each one's first report
    for moment in await moments.troubles(runtime.database, clusters, subject, cause):
        is_private = moment.channel.startswith("D") and moment.channel != turn.channel
        is_alike = not subject or moment.subject == subject or moment.cluster == question.cluster
        if is_alike and not is_private and (moment.channel, moment.thread) != (turn.channel, turn.thread):
            threads[moment.channel, moment.thread] = moment
    ranked = sorted(threads.values(), key=lambda moment: (moment.subject != subject, -moment.at))
    rows = [await _thread(turn, moment) for moment in ranked[:MOST_THREADS]]
    same = sum(moment.subject == subject for moment in ranked) if subject else 0
    days = runtime.config.slack.retention_days
    await turn.say_quietly("history", threads=rows, count=len(ranked), same=same, subject=subject, days=days)


async def _thread(turn: Turn, first: Moment) -> dict[str, object]:
    runtime = turn.runtime
    later = [m for m in await moments.of_thread(runtime.database, first.channel, first.thread) if m.at >= first.at]
    its = [m for m in later if (m.cluster, m.subject) == (first.cluster, first.subject)]
    end = next((moment for moment in its if moment.kind in ENDINGS), None)
    return {
        "first": await runtime.service.retold(turn.asker, first, Question(None, first.subject)),
        "at": clock.shown(runtime.config, first.at),
        "link": await runtime.chat.permalink(first.channel, first.thread),
        "end": end,
        "lasted": round(end.at - first.at) if end else 0,
    }


async def timeline(turn: Turn) -> None:
    runtime = turn.runtime
    await turn.begin(None)
    every = await moments.of_thread(runtime.database, turn.channel, turn.thread)
    allowed = [moment for moment in every if runtime.service.allows(turn.asker, moment.cluster or "")]
    if every and not allowed:
        await runtime.service.require(turn.asker, every[0].cluster)
    # A watch and an escalation each see the one recovery.
    allowed = [now for before, now in pairwise([None, *allowed]) if now and not _same_recovery(before, now)]
    told = [await runtime.service.retold(turn.asker, moment, Question(None, moment.subject)) for moment in allowed]
    rows = [(clock.shown(runtime.config, moment.at), moment) for moment in told]
    await turn.say_quietly("timeline", moments=rows)
    if len(rows) > INLINE_MOMENTS:
        await turn.attach("timeline.md", runtime.blocks.phrase("timeline", moments=rows, as_mentions=False))


def _same_recovery(before: Moment | None, now: Moment) -> bool:
    return before is not None and before.kind == now.kind == "recovered" and before.subject == now.subject
