"""Which container makes a pod's request what it is, and where that amount comes from."""

import re

from bot.diagnosis.context import Context
from bot.model import podspec, quantity
from bot.model.diagnosis import Phrase, say
from bot.model.fields import Field
from bot.model.objects import Pod
from bot.model.raw import Raw, items, mapping

_LIMIT_RANGER = "kubernetes.io/limit-ranger"
# The annotation of the pod that sets an injected sidecar's request.
_SIDECAR_SETTINGS = {
    "istio-proxy": {"cpu": "sidecar.istio.io/proxyCPU", "memory": "sidecar.istio.io/proxyMemory"},
    "linkerd-proxy": {name: f"config.linkerd.io/proxy-{name}-request" for name in ("cpu", "memory")},
    "daprd": {name: f"dapr.io/sidecar-{name}-request" for name in ("cpu", "memory")},
    "vault-agent": {
        "cpu": "vault.hashicorp.com/agent-requests-cpu",
        "memory": "vault.hashicorp.com/agent-requests-mem",
    },
    "gke-gcsfuse-sidecar": {name: f"gke-gcsfuse/{name}-request" for name in podspec.NATIVE},
}


def culprit(context: Context, pod: Pod, resource: str, room: int) -> tuple[dict[str, object], Field | None]:
    """The container that takes the pod past `room`, and the field that sets its request.

    That is the first container if it is too large alone, and otherwise the largest of the others.
    """
    spec, workload = mapping(pod.raw, "spec"), context.workload
    amounts = {str(c.get("name")): podspec.container_requests(c)[resource] for c in podspec.containers(spec)}
    written = {str(c.get("name")): c for c in podspec.containers(workload.spec)}
    main = next((name for name in amounts if name in written), next(iter(amounts), ""))
    others = [name for name, amount in amounts.items() if name != main and amount]
    name = max(others if others and amounts[main] <= room else amounts, key=amounts.__getitem__, default="")
    requests, limits = (mapping(written.get(name), "resources", side) for side in ("requests", "limits"))
    is_init = any(c.get("name") == name and c.get("restartPolicy") != "Always" for c in items(spec, "initContainers"))
    origins = {one: _origin(context, pod, one, written.get(one), resource, amount) for one, amount in amounts.items()}
    origin = origins.get(name) or next(filter(None, origins.values()), None)
    if origin is None and (overhead := mapping(spec, "overhead").get(resource)) and spec.get("runtimeClassName"):
        origin = say("origins.runtime_class", name=spec["runtimeClassName"], amount=overhead, resource=resource)
    facts: dict[str, object] = {
        "container": name,
        "init": is_init,
        "sidecar": name != main and not is_init,
        "parts": [(one, quantity.show(resource, amount)) for one, amount in amounts.items() if amount],
        "from_limit": resource in limits and resource not in requests,
        "origin": origin,
        "remedy": origin and Phrase(f"{origin.key}_do", origin.facts),
        "pod_level": resource in mapping(spec, "resources", "requests"),
    }
    if facts["pod_level"]:
        return facts, workload.field("resources", "requests", resource)
    side = "limits" if facts["from_limit"] else "requests"
    return facts, None if origins.get(name) else workload.container_field(name, "resources", side, resource)


def _origin(
    context: Context, pod: Pod, container: str, written: Raw | None, resource: str, amount: int
) -> Phrase | None:
    """None when the template asks for that amount itself. A pod that stands in for its template has only its marks."""
    marks, stand_in = mapping(pod.raw, "metadata", "annotations"), context.workload.is_stand_in
    own = podspec.container_requests(written or {})
    facts = {"container": container, "resource": resource, "amount": quantity.show(resource, amount)}
    if not amount or (own[resource] == amount and not stand_in):
        return None
    if written is None or (stand_in and container in _SIDECAR_SETTINGS):
        return say("origins.injected", setting=_SIDECAR_SETTINGS.get(container, {}).get(resource), **facts)
    if scaler := re.match(rf"Pod resources updated by ([\w.-]+):.*{re.escape(resource)}", marks.get("vpaUpdates", "")):
        return say("origins.vertical_autoscaler", name=scaler[1], **facts)
    said = re.search(rf"{re.escape(resource)}[^;]* container {re.escape(container)}\b", marks.get(_LIMIT_RANGER, ""))
    if (said or resource not in own) and (limit_range := _limit_range(context, resource)):
        return say("origins.limit_range", name=limit_range, namespace=context.namespace, **facts)
    if any(key.startswith("autopilot.gke.io/resource") for key in marks):
        return say("origins.autopilot", **facts)
    return None if stand_in else say("origins.webhook", **facts)


def _limit_range(context: Context, resource: str) -> str | None:
    for limit_range in context.snapshot.all("LimitRange", context.namespace):
        rules = items(limit_range.spec, "limits")
        if any(resource in mapping(rule, key) for rule in rules for key in ("default", "defaultRequest", "max")):
            return limit_range.name
    return None
