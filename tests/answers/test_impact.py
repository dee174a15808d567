import pytest

from tests.diagnosis.test_two_faults import previous_revision
from tests.diagnosis.world import on, spec_of

OWN = {"app.kubernetes.io/instance": "app"}


@pytest.mark.parametrize(
    ("nodes", "level", "words"),
    [
        ([None, None], "down", "is down on `prod`: 0 of 2 replicas ready"),
        (["web-0", None], "degraded", "is degraded on `prod`: 1 of 2 replicas ready. 1 pod Pending for 25 min"),
        (["web-0", "web-1"], "none", "2 of 2 ready"),
    ],
)
def test_levels(world, nodes, level, words):
    world.pool("web", "ab" if all(nodes) else "a")
    world.fill(world.items[-1:], "900m" if any(nodes) else "3900m")
    world.release(on("web", "3"), nodes)
    impact = world.ask().report.impact
    assert impact.level == level
    assert words in impact.summary


def test_a_stuck_rollout_whose_old_pods_serve(world):
    world.pool("web")
    world.release(on("web") | {"tolerations": []})
    world.controller["spec"]["replicas"] = 2
    previous_revision(world, on("web"), ["web-0", "web-1"])
    impact = world.ask().report.impact
    assert impact.level == "rollout_stuck"
    assert "still serves on `prod`, but the rollout is stuck: 2 of 2 replicas ready, all on old pods" in impact.summary


def test_an_unread_cluster_has_no_impact(world):
    world.values(on("web"))
    assert world.ask(reachable=False).report.impact is None


def test_services_budgets_and_others_with_the_same_cause(world):
    world.fill(world.pool("web"))
    world.pool("data")
    world.release(on("web", "1"), name="cart")
    world.release(on("data", "9"), name="search")
    world.release(on("web", "1"))
    world.pod("canary", spec_of(on("data")), "data-0", labels={"tier": "front"})
    world.items[-2]["metadata"]["labels"]["tier"] = "front"
    for name, selector in {"own": OWN, "shared": {"tier": "front"}, "other": {"app": "x"}, "manual": None}.items():
        world.add("Service", name, "app", spec={"selector": selector})
    for name, allowed in (("spent", 0), ("roomy", 1)):
        spec, status = {"selector": {"matchLabels": OWN}}, {"disruptionsAllowed": allowed}
        world.add("PodDisruptionBudget", name, "app", spec=spec, status=status)["apiVersion"] = "policy/v1"
    assert world.ask().report.headline.impact == (
        "The Service `own` has no ready endpoints. "
        "The PodDisruptionBudget `spent` is used up, so it blocks node drains. "
        "The same cause also stops `cart/cart`."
    )
