"""The pool's nodes are cordoned, not ready, under pressure, or still carry a start-up taint."""

from bot.diagnosis.blockers import Blocked, Held
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.scheduler.plugins.taint_toleration import Untolerated

PHRASES = {
    Cause.NODE_CORDONED: "nodes.cordoned",
    Cause.NODE_NOT_READY: "nodes.not_ready",
    Cause.NODE_PRESSURE: "nodes.pressure",
    Cause.STARTUP_TAINT: "nodes.startup_taint",
    Cause.TAINT: "nodes.tainted",
}
BOOT_SECONDS = 10 * 60


def finding(cause: Cause, blocked: Blocked, held: Held) -> Finding:
    context, nodes = blocked.context, [info.node for info in blocked.snapshot.infos(held.nodes)]
    taints = {r.taint for r in held.rejections if isinstance(r, Untolerated)}
    down = next((node.ready for node in nodes if node.is_down), None)
    phrase = say(
        PHRASES[cause],
        names=[node.name for node in nodes],
        taints=sorted({taint.key for taint in taints if context.pools.cause_of(taint) == cause}),
        pressure=sorted({kind for node in nodes for kind in node.pressure}),
        said=(down.message or down.reason) if down else "",
        since=down.since if down else None,
        booting=all(node.created and context.age(node.created) < BOOT_SECONDS for node in nodes),
        **blocked.facts,
    )
    return Finding(cause, phrase, shared=blocked.pool)
