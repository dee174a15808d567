"""A Volcano PodGroup. It stands for a job whose pods are not made yet."""

from bot.inventory.kinds.base import Workload, number


class PodGroup(Workload, frozen=True):
    runs_to_completion = True

    @property
    def desired(self) -> int:
        return number(self.resource.spec.get("minMember"), 1) or 1

    @property
    def title(self) -> str:
        return f"PodGroup/{self.name}"
