"""A watch keeps its report up to date. It speaks once for each new cause, and once when it ends."""

import contextlib
import time

from msgspec import json
from msgspec.structs import replace

from bot.app.access import Asker
from bot.app.chat import answering, controls
from bot.app.chat.port import ChatRefusedError
from bot.app.chat.turn import Turn
from bot.app.incidents import recovery
from bot.app.runtime import Runtime
from bot.model.question import Question
from bot.model.report import Report
from bot.report.blocks import Button, Message
from bot.store import questions, watches
from bot.store.leases import Claim
from bot.store.records import Posted, Progress, Watch


class _ClosedError(Exception):
    """The thread may no longer hear of the cluster."""


async def start(turn: Turn, question: Question) -> None:
    runtime, now = turn.runtime, time.time()
    earlier = turn.state if turn.state and answering.same_subject(turn.state.question, question) else None
    summary = earlier.summary if earlier else None
    summary = summary or answering.summarise(await runtime.service.answer(turn.asker, question))
    seconds = runtime.config.slack.watch_expiry_seconds
    watch = Watch(
        key=turn.incoming.id,
        channel=turn.channel,
        thread=turn.thread,
        user=turn.incoming.user,
        question=question,
        expires_at=now + seconds,
        seen=(summary.causes,),
        first_report=earlier.first_report if earlier else None,
        progress=Progress(summary.troubled),
        shown=(summary.causes, summary.ready),
    )
    await turn.say("watching", question=question, seconds=seconds)
    await runtime.mark(watch.key, turn.channel, turn.thread, "watched", question, actor=watch.user)
    await watches.add(runtime.database, watch, now)
    runtime.wake.set()


async def check(runtime: Runtime, claim: Claim) -> None:
    watch = json.decode(claim.data, type=Watch)
    with contextlib.suppress(ChatRefusedError):
        try:
            if await _goes_on(runtime, claim, watch):
                return
        except _ClosedError:
            await runtime.outbox.post(
                f"{watch.key}:end", watch.channel, watch.thread, runtime.blocks.say("watch_closed")
            )
    await watches.remove(runtime.database, claim)


async def _goes_on(runtime: Runtime, claim: Claim, watch: Watch) -> bool:
    blocks, question, asker = runtime.blocks, watch.question, Asker(watch.channel, watch.user)
    if not runtime.service.allows(asker, question.cluster or ""):
        raise _ClosedError
    if await runtime.engine.has_left(question.cluster or ""):
        await _post(runtime, watch, "end", blocks.say("watch_abandoned", question=question))
        return False
    look = await recovery.look(runtime, asker, question, watch.progress, claim.created_at)
    if look.recovered:
        await runtime.mark(watch.key, watch.channel, watch.thread, "recovered", question)
        timeline = [Button("timeline", watch.thread)]
        await _post(runtime, watch, "end", blocks.say("watch_recovered", timeline, report=look.report, user=watch.user))
        if first := watch.first_report:
            await runtime.outbox.update(watch.channel, first.ts, blocks.resolved(Message(first.text, first.blocks)))
        return False
    if time.time() >= watch.expires_at:
        await _post(runtime, watch, "end", blocks.say("watch_expired", question=question))
        return False
    if look.report and look.report.state not in ("healthy", "unknown"):
        watch = await _update_in_place(runtime, watch, look.report)
        watch = await _tell_new_causes(runtime, watch, look.report)
    until = min(look.again_at, watch.expires_at)
    await watches.sleep(runtime.database, runtime.replica, claim, replace(watch, progress=look.progress), until)
    return True


async def _update_in_place(runtime: Runtime, watch: Watch, report: Report) -> Watch:
    """The watched report is edited when its causes or its ready replicas change."""
    asker, summary = Asker(watch.channel, watch.user), answering.summarise(report)
    shown = summary.causes, summary.ready
    if watch.first_report is None or shown == watch.shown or not await runtime.may_tell(asker, watch.question.cluster):
        return watch
    whole = await runtime.service.answer(asker, watch.question)
    if whole.state not in controls.DIAGNOSED or whole.state in ("healthy", "unknown"):
        return watch
    message = runtime.blocks.report(whole, controls.for_report(watch.question, whole))
    await runtime.outbox.update(watch.channel, watch.first_report.ts, message)
    return replace(watch, shown=shown, first_report=Posted(watch.first_report.ts, message.text, message.blocks))


async def _tell_new_causes(runtime: Runtime, watch: Watch, report: Report) -> Watch:
    """An edit notifies nobody, so a new cause is also said in a line of its own."""
    causes = answering.summarise(report).causes
    if not causes or causes in watch.seen:
        return watch
    if first := watch.first_report:
        await _post(
            runtime, watch, ",".join(causes), runtime.blocks.say("watch_updated", user=watch.user, report=report)
        )
        ts, message = first.ts, Message(first.text, first.blocks)
    else:
        buttons = controls.for_report(watch.question, report)
        message = runtime.blocks.report(report, buttons, runtime.blocks.phrase("watch_changed", user=watch.user))
        ts = await _post(runtime, watch, ",".join(causes), message)
    earlier = await questions.thread(runtime.database, watch.channel, watch.thread)
    if earlier and answering.same_subject(earlier.question, watch.question):
        await answering.remember(runtime, watch.channel, watch.thread, earlier, watch.question, report, ts, message)
    return replace(watch, seen=(*watch.seen, causes))


async def _post(runtime: Runtime, watch: Watch, part: str, message: Message) -> str:
    if not await runtime.may_tell(Asker(watch.channel, watch.user), watch.question.cluster):
        raise _ClosedError
    return await runtime.outbox.post(f"{watch.key}:{part}", watch.channel, watch.thread, message)
