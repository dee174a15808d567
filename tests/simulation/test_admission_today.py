"""New pods meet today's admission, which may differ from what the Pending pods met."""

import pytest

from tests.diagnosis.world import on

BROKEN = on("web", "1") | {"tolerations": []}


@pytest.mark.parametrize(("limit", "verified"), [("500m", False), ("2", True)])
def test_a_default_limit_that_is_newer_than_the_pods(world, limit, verified):
    world.pool("web")
    world.release(BROKEN)
    world.add("LimitRange", "defaults", "app", spec={"limits": [{"type": "Container", "default": {"cpu": limit}}]})
    answer = world.ask()
    assert (answer.verified, answer.codes) == (verified, ["taint"] if verified else ["taint", "create-rejected"])


@pytest.mark.parametrize(("namespaces", "verified"), [(["other"], False), ([], True)])
def test_a_quota_on_affinity_across_namespaces_counts_a_preferred_term(world, namespaces, verified):
    world.pool("web")
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}, "namespaces": namespaces}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}
    world.release(BROKEN | {"affinity": {"podAntiAffinity": preferred}})
    scope = {"matchExpressions": [{"scopeName": "CrossNamespacePodAffinity", "operator": "Exists"}]}
    world.add("ResourceQuota", "none", "app", spec={"hard": {"pods": "0"}, "scopeSelector": scope})
    assert world.ask().verified is verified
