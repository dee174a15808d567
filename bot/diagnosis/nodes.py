"""The pool's nodes are cordoned, not ready, under pressure, or still carry a start-up taint."""

from bot.diagnosis.blockers import Blocked
from bot.model.diagnosis import Finding, say
from bot.scheduler.judge import Verdicts
from bot.scheduler.taint_toleration import Untolerated

PHRASES = {
    "node-cordoned": "nodes.cordoned",
    "node-not-ready": "nodes.not_ready",
    "node-pressure": "nodes.pressure",
    "startup-taint": "nodes.startup_taint",
    "taint": "nodes.fenced",
}
BOOT_SECONDS = 10 * 60


def finding(code: str, blocked: Blocked, held: Verdicts) -> Finding:
    nodes = [blocked.snapshot.nodes[name].node for name in held]
    taints = {r.taint for rejections in held.values() for r in rejections if isinstance(r, Untolerated)}
    down = next((node.ready for node in nodes if node.is_down), None)
    phrase = say(
        PHRASES[code],
        names=list(held),
        taints=sorted({taint.key for taint in taints if blocked.subject.pools.code_of(taint) == code}),
        pressure=sorted({kind for node in nodes for kind in node.pressure}),
        said=(down.message or down.reason) if down else "",
        since=down.since if down else None,
        booting=all(node.created and blocked.subject.case.age(node.created) < BOOT_SECONDS for node in nodes),
        **blocked.facts,
    )
    return Finding(code, phrase, shared=str(blocked.facts["pool"]), fields=("nodeSelector", "affinity", "tolerations"))
