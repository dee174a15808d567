import pytest

from tests.diagnosis.world import ago, on, spec_of


@pytest.mark.parametrize(("version", "caveat"), [("v1.35.2", False), ("v1.37.0", False), ("v1.38.0", True)])
def test_only_an_unknown_version_gets_a_caveat(world, version, caveat):
    world.version = version
    world.fill(world.pool("work"))
    world.release(on("work", "2"))
    assert any(version in note for note in world.ask().report.notes) == caveat


def test_a_pod_that_waits_to_be_bound_has_preempted_nobody(world):
    world.version = "v1.35.0"
    world.pool("work", "a")
    world.pod("leaving", spec_of({}) | {"priority": -5}, "work-0", "other")["metadata"]["deletionTimestamp"] = ago(5)
    world.release(on("work"), status={"phase": "Pending", "nominatedNodeName": "work-0"}, age=120)
    answer = world.ask()
    assert answer.codes == []
    assert "waits to bind it there" in answer.text


def test_a_feature_that_no_kubelet_declares(world):
    world.version = "v1.36.0"
    world.pool("work")
    live = spec_of(on("work")) | {"hostNetwork": True, "hostUsers": False}
    world.release(
        on("work"), live=live, said="0/2 nodes are available: 2 node(s) didn't match Pod's required features."
    )
    answer = world.ask()
    assert answer.codes == ["node-selector"]
    assert "`UserNamespacesHostNetworkSupport`" in answer.text
    assert "custom profile" not in answer.text


def test_a_csi_driver_that_the_nodes_lack(world):
    world.version = "v1.37.0"
    world.pool("work")
    world.add("CSIDriver", "disk", spec={"preventPodSchedulingIfMissing": True})
    world.add("PersistentVolume", "pv", spec={"csi": {"driver": "disk", "volumeHandle": "h"}})
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    world.add(
        "PersistentVolumeClaim", "data", "app", annotations=bound, spec={"volumeName": "pv"}, status={"phase": "Bound"}
    )
    world.release(on("work", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
    answer = world.ask()
    assert answer.codes == ["volume-limit"]
    assert "node DaemonSet of `disk`" in answer.step.summary
