"""After pkg/controller/daemon in kubernetes/kubernetes."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from bot.inventory.kinds.base import Action, ManualStep, Workload, delete_pods, number, share
from bot.model.changes import Apply, Delete
from bot.model.objects import Pod, Resource
from bot.model.raw import dig
from bot.model.snapshot import Snapshot

_GENERATION = "deprecated.daemonset.template.generation"


def pinned_node(pod: Pod) -> str | None:
    """The one node that a DaemonSet made this pod for."""
    terms = pod.spec.node_terms or ()
    names = {name for term in terms for field in term.fields if field.operator == "In" for name in field.values}
    return names.pop() if pod.is_daemon and len(names) == 1 else None


class DaemonSet(Workload, frozen=True):
    has_controller_model = True
    strategy_key = "updateStrategy"
    one_for_each_node = True

    @property
    def desired(self) -> int:
        return number(self.resource.status.get("desiredNumberScheduled"), len({pod.node for pod in self.pods}))

    def is_current(self, pod: Pod) -> bool:
        latest = self.resource.annotations.get(_GENERATION)
        if latest is None or "updateRevision" in self.resource.status:
            return super().is_current(pod)
        return pod.labels.get("pod-template-generation", latest) == latest

    @property
    def _surges(self) -> bool:
        return share(dig(self.strategy, "rollingUpdate", "maxSurge"), 0, max(1, self.desired), round_up=True) > 0

    @property
    def old_pods_kept(self) -> list[Pod]:
        return self.placed if self._surges else []

    @property
    def may_stop_another(self) -> bool:
        return not self._surges

    def reconcile(self, snapshot: Snapshot, model: Pod) -> Iterator[Action]:
        """All nodes are updated in one pass. Each is independent of the rest, so the order changes no outcome."""
        index, spec = snapshot.index, model.spec
        wanted = set(index.names(index.allowed(spec)))
        may_stay = index.selected(spec) & index.tolerated(spec.tolerations, lambda taint: taint.effect == "NoExecute")
        if len(wanted) != self.resource.status.get("desiredNumberScheduled"):
            yield Apply(replace(self.resource, status={**self.resource.status, "desiredNumberScheduled": len(wanted)}))
        on_node: dict[str, list[Pod]] = defaultdict(list)
        for pod in self.pods:
            if index.has(may_stay, node := pod.node or pinned_node(pod) or ""):
                on_node[node].append(pod)
            else:
                yield Delete(pod)
        for node in sorted(wanted):
            new = [pod for pod in on_node[node] if self.is_current(pod)]
            old = [pod for pod in on_node[node] if not self.is_current(pod)]
            if old and self.strategy.get("type") == "OnDelete":
                continue
            replaced = not self._surges or any(pod.ready for pod in new)
            yield from (Delete(pod) for pod in old if replaced or not pod.ready)
            if not new:
                yield self.new_pod(node=node)

    def manual_steps(self, new: Resource) -> Iterator[ManualStep]:
        return delete_pods(self, list(self.pods) if DaemonSet(new).strategy.get("type") == "OnDelete" else [], True)
