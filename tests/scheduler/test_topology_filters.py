"""Each row: the rule, the objects, the nodes that are rejected, and the minor version if it is not the newest."""

import pytest

from bot.model.objects import ZONE
from tests.scheduler.builders import away, near, node, nominee, pod, rejected, rules, spread, term, thing, verdicts

OLD = pod("old", "a")
TAINT = {"key": "dedicated", "effect": "NoSchedule"}
POOL = {"pool": "web"}
POOLED = [node("a", "a", POOL), node("b", "b", POOL), node("c", "a")]  # c shares a's zone, outside the pool
ELSEWHERE = pod("old", "a", namespace="data")
RED = thing("Namespace", "data", labels={"team": "red"})


def spreading(more=None, **constraint):
    return pod(topologySpreadConstraints=spread(**constraint), **(more or {}))


IN_POOL = spreading({"nodeSelector": POOL})
TAINTED_C = node("c", "a", taints=[TAINT])
CASES = {
    "PodTopologySpread": [
        ("skew", [OLD, spreading()], "a"),
        ("a larger maxSkew", [OLD, spreading(maxSkew=2)], ""),
        ("a soft constraint", [OLD, spreading(whenUnsatisfiable="ScheduleAnyway")], ""),
        ("a node without the key", [node("c"), spreading()], "c"),
        ("another namespace", [ELSEWHERE, spreading()], ""),
        ("a terminating pod", [pod("old", "a", deleting=True), spreading()], ""),
        ("a pod that does not count itself", [OLD, spreading({"app": "other"})], ""),
        ("minDomains", [OLD, pod("two", "b"), spreading(minDomains=3)], "ab"),
        ("matchLabelKeys", [OLD, spreading({"labels": {"revision": "2"}}, matchLabelKeys=["revision"])], ""),
        ("an empty selector", [OLD, spreading(labelSelector={})], ""),
        ("an empty selector, when it counted", [OLD, spreading(labelSelector={})], "a", 24),
        ("affinity is honoured", [OLD, spreading({"nodeSelector": {ZONE: "a"}})], ""),
        ("unless ignored", [OLD, spreading({"nodeSelector": {ZONE: "a"}}, nodeAffinityPolicy="Ignore")], "a"),
        ("taints are ignored", [OLD, node("b", "b", taints=[TAINT]), spreading()], "a"),
        ("unless honoured", [OLD, node("b", "b", taints=[TAINT]), spreading(nodeTaintsPolicy="Honor")], ""),
        ("a pod on an excluded node", [*POOLED, pod("old", "c"), IN_POOL], ""),
        ("which 1.23 counted", [*POOLED, pod("old", "c"), IN_POOL], "ac", 23),
        ("a nominated pod counts on its node", [nominee("a"), spreading()], "a"),
        ("not on one that the incoming pod excludes", [*POOLED, nominee("c"), IN_POOL], ""),
        ("which 1.24 still counted", [*POOLED, nominee("c"), IN_POOL], "c", 24),
        ("its own affinity has no say", [nominee("a", nodeSelector={ZONE: "b"}), spreading()], "a"),
        (
            "nor its tolerations",
            [TAINTED_C, nominee("c", tolerations=[TAINT]), spreading(nodeTaintsPolicy="Honor")],
            "",
        ),
        (
            "the incoming pod's have",
            [TAINTED_C, nominee("c"), spreading({"tolerations": [TAINT]}, nodeTaintsPolicy="Honor")],
            "c",
        ),
    ],
    "InterPodAffinity": [
        ("anti-affinity", [OLD, pod(affinity=away(term()))], "a"),
        ("over a zone", [node("c", "a"), OLD, pod(affinity=away(term(key=ZONE)))], "ac"),
        ("the other pod's", [pod("old", "a", affinity=away(term())), pod()], "a"),
        (
            "from another namespace",
            [pod("old", "a", namespace="data", affinity=away(term(namespaces=["shop"]))), pod()],
            "a",
        ),
        ("only its own namespace", [ELSEWHERE, pod(affinity=away(term()))], ""),
        ("every namespace", [ELSEWHERE, pod(affinity=away(term(namespaceSelector={})))], "a"),
        (
            "selected namespaces",
            [RED, ELSEWHERE, pod(affinity=away(term(namespaceSelector={"matchLabels": {"team": "red"}})))],
            "a",
        ),
        ("affinity", [pod("db", "a", "db"), pod(affinity=near(term("db")))], "b"),
        ("to nothing", [pod(affinity=near(term("db")))], "ab"),
        ("the first of its kind", [node("c"), pod(affinity=near(term(key=ZONE)))], "c"),
        ("one pod must match every term", [OLD, pod("db", "a", "db"), pod(affinity=near(term(), term("db")))], "ab"),
        ("a nominated pod repels", [nominee("a"), pod(affinity=away(term()))], "a"),
        ("but does not attract", [nominee("a", app="db"), pod(affinity=near(term("db")))], "ab"),
        ("its own rule is skipped with the plugin", [nominee("a", affinity=away(term())), pod()], ""),
        ("before plugins were skipped", [nominee("a", affinity=away(term())), pod()], "a", 24),
    ],
}


@pytest.mark.parametrize(("plugin", "objects", "nodes", "minor"), rules(CASES))
def test_the_rule(plugin, objects, nodes, minor):
    assert rejected(plugin, objects, minor) == nodes


def test_a_skew_gives_the_count_in_each_domain():
    (skewed,) = verdicts(OLD, pod("two", "a"), spreading())["a"]
    assert (skewed.domain, skewed.skew, skewed.counts) == ("a", 3, {"a": 2, "b": 0})
