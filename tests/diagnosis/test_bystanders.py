"""A fix changes values that the release's other workloads may read too."""

import pytest

from tests.diagnosis.world import spec_of, tolerate

MARKS = {"app.kubernetes.io/instance": "app"}
SHARED = {"tolerations": [tolerate("storage")]}


def beside(world, kind, nodes, cpu="100m"):
    """The release runs on the general pool, with a second workload that has the same tolerations."""
    world.pool("general", fenced=False, labels={})
    world.pool("storage", "a", cpu="2")
    world.release(SHARED, ["general-0"])
    spec = spec_of(SHARED | {"resources": {"requests": {"cpu": cpu}}})
    world.add(kind, "second", "app", labels=MARKS, spec={"replicas": len(nodes), "template": {"spec": spec}})
    for node in nodes:
        world.pod(f"second-{node}", spec, node, owner=(kind, "second"), labels=MARKS)


def test_a_toleration_that_a_daemonset_shares_is_no_sign_of_a_pool(world):
    beside(world, "DaemonSet", ["general-0", "general-1", "storage-0"])
    assert world.ask().state == "healthy"


def test_a_selector_that_would_take_a_daemonset_off_its_nodes_is_not_verified(world):
    beside(world, "DaemonSet", ["general-0", "general-1", "storage-0"])
    answer = world.ask("wrong_node", pool="storage")
    assert (answer.changes, answer.verified) == ({"nodeSelector": {"dedicated": "storage"}}, False)
    assert "`DaemonSet/second`, which would lose its pods on `general-0` and `general-1`" in answer.step.proof


@pytest.mark.parametrize(("cpu", "verified"), [("1", True), ("3", False)])
def test_a_second_workload_must_fit_where_the_selector_takes_it(world, cpu, verified):
    beside(world, "StatefulSet", ["general-1"], cpu)
    assert world.ask().verified == verified
