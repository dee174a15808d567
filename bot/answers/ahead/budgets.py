"""Which PodDisruptionBudgets stand in the way, by the rules of the eviction API."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from bot.inventory import workloads
from bot.inventory.kinds.base import Key, number, share
from bot.model import selectors
from bot.model.ahead import Budget
from bot.model.objects import Pod, Resource
from bot.model.snapshot import Snapshot

KIND = "PodDisruptionBudget"


def blocking(snapshot: Snapshot, leaving: Sequence[Pod], stranded: Mapping[Key, int]) -> Iterator[Budget]:
    """A drain evicts as many pods as a budget allows, and goes on as their replacements become ready."""
    covered = list(_covered(snapshot, [pod for pod in leaving if pod.phase != "Pending"]))
    times = Counter(pod.key for _, pods in covered for pod in pods)
    for budget, pods in covered:
        spare, ready = _spare(budget, snapshot), [pod for pod in pods if pod.ready]
        allowed = max(spare, 0)
        holds_unready = spare < 0 and budget.spec.get("unhealthyPodEvictionPolicy") != "AlwaysAllow"
        owners = Counter(workloads.key_of(pod, snapshot) for pod in ready)
        if any(times[pod.key] > 1 for pod in pods):
            yield Budget(budget.name, budget.namespace, allowed, len(pods), "overlap")
        elif (ready and not allowed) or holds_unready:
            yield Budget(budget.name, budget.namespace, allowed, len(pods), "none_allowed")
        elif sum(min(count, stranded.get(key, 0)) for key, count in owners.items()) > allowed:
            yield Budget(budget.name, budget.namespace, allowed, len(pods), "no_replacement")


def broken(snapshot: Snapshot, lost: Sequence[Pod]) -> Iterator[Budget]:
    """No budget holds back a failure, but one says how many pods its owner can do without."""
    for budget, pods in _covered(snapshot, [pod for pod in lost if pod.ready]):
        if len(pods) > (allowed := max(_spare(budget, snapshot), 0)):
            yield Budget(budget.name, budget.namespace, allowed, len(pods), "exceeded")


def _covered(snapshot: Snapshot, pods: Sequence[Pod]) -> Iterator[tuple[Resource, list[Pod]]]:
    alike: dict[str, dict[int, list[Pod]]] = defaultdict(lambda: defaultdict(list))
    for pod in pods:
        alike[pod.namespace][id(pod.labels)].append(pod)  # replicas share one labels object
    for namespace, groups in sorted(alike.items()):
        for budget in snapshot.all(KIND, namespace):
            selector = selectors.selector(budget.spec.get("selector"))
            if matching := [pod for group in groups.values() if selector.matches(group[0].labels) for pod in group]:
                yield budget, matching


def _spare(budget: Resource, snapshot: Snapshot) -> int:
    """How many more healthy pods it has than it needs. The controller's own count is used where there is one."""
    status, spec = budget.status, budget.spec
    if status.get("expectedPods") or budget.condition("DisruptionAllowed"):
        short = number(status.get("currentHealthy"), 0) - number(status.get("desiredHealthy"), 0)
        return min(short, number(status.get("disruptionsAllowed"), 0))
    selector = selectors.selector(spec.get("selector"))
    pods = [pod for pod in snapshot.pods_in(budget.namespace) if selector.matches(pod.labels) and not pod.finished]
    needed = share(spec.get("minAvailable"), 0, len(pods), round_up=True)
    if spec.get("maxUnavailable") is not None:
        needed = len(pods) - share(spec["maxUnavailable"], 0, len(pods), round_up=True)
    return sum(pod.ready and pod.deleting is None for pod in pods) - needed
