"""Each row: the rule, the objects, the nodes that are rejected, and the minor version if it is not the newest."""

import pytest
from msgspec.structs import replace

from bot.model.objects import HOSTNAME, ZONE
from bot.scheduler.claims import NO_PROVISIONER, SELECTED_NODE
from bot.scheduler.filters import Filters
from tests.scheduler.builders import (
    claim,
    cluster,
    node,
    nominee,
    pod,
    rejected,
    rules,
    storage_class,
    thing,
    volume,
    within,
)

NEW = pod(claims=["data"])
LATE, LOCAL = storage_class(), storage_class(provisioner=NO_PROVISIONER)
BOUND = claim(volume="disk-1")
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
ZONE_A = [{"matchLabelExpressions": [{"key": ZONE, "values": ["a"]}]}]
TRACKED = thing("CSIDriver", "disk", spec={"storageCapacity": True})
ROOM = thing(
    "CSIStorageCapacity", "a", "x", storageClassName="late", capacity="5Gi", nodeTopology={"matchLabels": {ZONE: "a"}}
)
ATTACHED = thing("VolumeAttachment", "one", spec={"nodeName": "a", "source": {"persistentVolumeName": "disk-1"}})
MIGRATED = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}


def slots(count, driver="disk", annotations=None):
    return thing(
        "CSINode", "a", annotations=annotations, spec={"drivers": [{"name": driver, "allocatable": {"count": count}}]}
    )


def inline(name="new", on="", kind="gcePersistentDisk", **source):
    return pod(name, on, volumes=[{"name": "v", kind: {"pdName": "one", "volumeID": "one", **source}}])


EBS = inline(kind="awsElasticBlockStore")
ALONE = claim(mode="ReadWriteOncePod")
BOTH = pod(volumes=NEW["spec"]["volumes"] + EBS["spec"]["volumes"])
CASES = {
    "VolumeBinding": [
        ("a missing claim", [NEW], "ab"),
        (
            "an ephemeral claim is named for its pod",
            [LATE, claim("new-v"), pod(volumes=[{"name": "v", "ephemeral": {"x": 1}}])],
            "",
        ),
        ("a bound volume's zone", [BOUND, volume(zone="a"), NEW], "b"),
        ("its volume is gone", [BOUND, NEW], "ab"),
        ("a claim that is being deleted", [claim(volume="disk-1", deleting=True), volume(), NEW], "ab"),
        ("unbound, binding at once", [storage_class(mode="Immediate"), claim(), NEW], "ab"),
        ("waiting for a consumer", [LATE, claim(), NEW], ""),
        ("allowedTopologies", [storage_class(allowedTopologies=ZONE_A), claim(), NEW], "b"),
        ("a node is already chosen", [LATE, claim(annotations={SELECTED_NODE: "b"}), NEW], "a"),
        ("tracked capacity", [LATE, TRACKED, ROOM, claim(), NEW], "b"),
        ("too little of it", [LATE, TRACKED, ROOM, claim(size="6Gi"), NEW], "ab"),
        ("a static volume", [LOCAL, volume(zone="b"), claim(), NEW], "a"),
        ("too small", [LOCAL, volume(), claim(size="2Gi"), NEW], "ab"),
        ("released", [LOCAL, volume(phase="Released"), claim(), NEW], "ab"),
        ("one volume, two claims", [LOCAL, volume(), claim(), claim("two"), pod(claims=["data", "two"])], "ab"),
        (
            "a reserved volume wins",
            [LOCAL, volume(), volume("own", "a", claimRef={"namespace": "shop", "name": "data"}), claim(), NEW],
            "b",
        ),
    ],
    "VolumeZone": [
        ("a label", [BOUND, volume(labels={ZONE: "a"}), NEW], "b"),
        ("a regional disk", [node("c", "c"), BOUND, volume(labels={ZONE: "a__b"}), NEW], "c"),
        ("a node without zones", [node("b"), BOUND, volume(labels={ZONE: "a"}), NEW], ""),
        ("the old label", [BOUND, volume(labels={OLD_ZONE: "a"}), NEW], "b"),
        ("when it had to match", [BOUND, volume(labels={OLD_ZONE: "a"}), NEW], "ab", 24),
    ],
    "VolumeRestrictions": [
        ("ReadWriteOncePod in use", [claim(mode="ReadWriteOncePod"), pod("old", "a", claims=["data"]), NEW], "ab"),
        ("ReadWriteOnce in use", [claim(), pod("old", "a", claims=["data"]), NEW], ""),
        ("a nominated user is skipped with the plugin", [ALONE, nominee("a", claims=["data"]), NEW], ""),
        ("else it counts, from any namespace", [ALONE, nominee("a", claims=["data"], namespace="data"), BOTH], "a"),
        ("an inline disk", [inline("old", "a"), inline(readOnly=True)], "a"),
        ("both read it", [inline("old", "a", readOnly=True), inline(readOnly=True)], ""),
    ],
    "NodeVolumeLimits": [
        ("full", [LATE, slots(1), claim("old"), pod("old", "a", claims=["old"]), claim(), NEW], "a"),
        ("a shared volume counts once", [slots(1), BOUND, volume(), pod("old", "a", claims=["data"]), NEW], ""),
        ("another driver's limit", [LATE, slots(0, "other"), claim(), NEW], ""),
        ("a lingering attachment, even its own", [slots(1), BOUND, volume(), ATTACHED, NEW], "a"),
        ("before attachments counted", [slots(1), BOUND, volume(), ATTACHED, NEW], "", 30),
        ("an in-tree disk is always migrated", [slots(0, "ebs.csi.aws.com"), EBS], "a"),
        ("before inline disks counted", [slots(0, "ebs.csi.aws.com", MIGRATED), EBS], "", 24),
    ],
}


@pytest.mark.parametrize(("plugin", "objects", "nodes", "minor"), rules(CASES))
def test_the_rule(plugin, objects, nodes, minor):
    assert rejected(plugin, objects, minor) == nodes


@pytest.mark.parametrize(
    ("version", "fits"), [("v1.26.1", True), ("v1.28.15", False), ("v1.30.6-gke.1", False), ("v1.30.7", True)]
)
def test_some_releases_take_a_volumes_hostname_for_a_node_name(version, fits):
    local = volume(nodeAffinity={"required": {"nodeSelectorTerms": [within(HOSTNAME, "In", "a.internal")]}})
    snapshot = replace(cluster(node("a", labels={HOSTNAME: "a.internal"}), local, BOUND, NEW), version=version)
    assert Filters(snapshot.pods["shop"]["new"], snapshot).fits(snapshot.nodes["a"]) == fits


def test_a_claim_that_could_not_be_read_is_not_missing():
    snapshot = replace(cluster(NEW), kinds=frozenset({"Node", "Pod"}))
    assert Filters(snapshot.pods["shop"]["new"], snapshot).verdicts() == {"a": [], "b": []}
