"""After pkg/controller/statefulset in kubernetes/kubernetes."""

from collections.abc import Iterator
from functools import cached_property

from bot.inventory.kinds.base import MOST_REPLICAS, Action, ManualStep, Workload, delete_pods, number
from bot.model.changes import CreatePod, Delete
from bot.model.objects import Pod, Resource
from bot.model.raw import dig, mapping
from bot.model.snapshot import Snapshot


class StatefulSet(Workload, frozen=True):
    has_controller_model = True
    strategy_key = "updateStrategy"

    @property
    def _in_order(self) -> bool:
        return self.resource.spec.get("podManagementPolicy") != "Parallel"

    @cached_property
    def _names(self) -> list[str]:
        first = number(dig(self.resource.spec, "ordinals", "start"), 0)
        return [f"{self.name}-{ordinal}" for ordinal in range(first, first + min(self.desired, MOST_REPLICAS))]

    @property
    def _below_partition(self) -> list[str]:
        return self._names[: number(dig(self.strategy, "rollingUpdate", "partition"), 0)]

    @property
    def lacks_pods(self) -> bool:
        return super().lacks_pods and not (self._in_order and any(not pod.ready for pod in self.pods))

    def held_on_old_template(self, pod: Pod) -> bool:
        return pod.name in self._below_partition

    def _replica(self, name: str) -> CreatePod:
        claims = tuple(
            Resource(
                "PersistentVolumeClaim",
                f"{dig(raw, 'metadata', 'name')}-{name}",
                self.namespace,
                spec=mapping(raw, "spec"),
            )
            for raw in self.claim_templates
        )
        return self.new_pod(name, claims=claims, outdated=name in self._below_partition)

    def reconcile(self, snapshot: Snapshot, model: Pod) -> Iterator[Action]:
        names, pods = self._names, {pod.name: pod for pod in self.pods + self.leaving}
        for name in names:
            if name not in pods:
                yield self._replica(name)
            if self._in_order and not (name in pods and pods[name].ready):
                return
        yield from (Delete(pod) for pod in self.pods if pod.name not in names)
        if self.strategy.get("type") == "OnDelete":
            return
        for pod in map(pods.get, reversed(names[len(self._below_partition) :])):
            if pod and not self.is_current(pod) and pod.deleting is None:
                yield Delete(pod)
            if not (pod and pod.ready and self.is_current(pod)):
                return

    def manual_steps(self, new: Resource) -> Iterator[ManualStep]:
        revised = StatefulSet(new)
        on_delete = revised.strategy.get("type") == "OnDelete"
        stuck = [pod for pod in self.pods if (on_delete or not pod.ready) and not revised.held_on_old_template(pod)]
        return delete_pods(self, stuck, on_delete)
