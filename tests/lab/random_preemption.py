"""Adds to a random cluster what decides a preemption: start times, budgets, and pods that need only some room."""

from bot.model.raw import timestamp
from tests.lab.controlplane import Object
from tests.lab.random_cluster import APPS, RandomCluster
from tests.lab.random_storage import thing


def add(cluster: RandomCluster) -> list[Object]:
    """Returns the PodDisruptionBudgets."""
    rng = cluster.rng
    for pod, second in zip(cluster.bound, rng.sample(range(1000), len(cluster.bound)), strict=True):
        started = timestamp(1_700_000_000 + second)
        scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": started}
        pod["status"] |= {"startTime": started, "conditions": [*pod["status"].get("conditions", ()), scheduled]}
    cluster.pending += [cluster.preemptor(f"preemptor-{number}") for number in range(len(cluster.pending) // 2)]
    return [
        thing(
            "PodDisruptionBudget",
            app,
            "policy/v1",
            {"namespace": "shop"},
            spec={"selector": {"matchLabels": {"app": app}}, "maxUnavailable": 1},
            status={"disruptionsAllowed": rng.choice([0, 0, 1]), "observedGeneration": 1},
        )
        for app in rng.sample(APPS, 2)
    ]
