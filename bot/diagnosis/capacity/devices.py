"""Dynamic resource allocation is not modelled: a device claim is reported from its status."""

from collections.abc import Iterator

from bot.diagnosis.context import Context
from bot.model.causes import Cause
from bot.model.diagnosis import Finding, say
from bot.model.objects import Pod
from bot.model.raw import items


def findings(context: Context, pod: Pod, nothing_else: bool) -> Iterator[Finding]:
    made = {s.get("name"): s.get("resourceClaimName") for s in items(pod.raw, "status", "resourceClaimStatuses")}
    said = (scheduled.message if (scheduled := pod.condition("PodScheduled")) else "").partition(" preemption:")[0]
    for wanted in items(pod.raw, "spec", "resourceClaims"):
        name = wanted.get("resourceClaimName") or made.get(wanted.get("name")) or ""
        claim = context.snapshot.get("ResourceClaim", name, pod.namespace)
        absent = not name or context.snapshot.lacks("ResourceClaim", name, pod.namespace)
        blamed = any(words in said.lower() for words in ("cannot allocate all claims", "resourceclaim", "device class"))
        if absent or blamed or (nothing_else and not (claim and claim.status.get("allocation"))):
            name = name or wanted.get("resourceClaimTemplateName") or wanted.get("name")
            phrase = say("capacity.device_claim", claim=name, absent=absent, read=claim is not None, said=said)
            yield Finding(Cause.DEVICE_CLAIM, phrase)
