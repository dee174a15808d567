"""The repo and the cluster differ."""

import pytest

from tests.diagnosis.world import condition, on, spec_of


@pytest.mark.parametrize(
    ("ready", "code"),
    [
        (condition("Ready", "Unknown", "Progressing", "Running 'install' action"), "sync-blocked"),
        (condition("Ready", "False", "UpgradeFailed", "context deadline exceeded"), "sync-blocked"),
        (condition("Ready", "Unknown", "Progressing", age=20), "not-synced"),
    ],
)
def test_a_merged_fix_is_not_recommended_again(world, ready, code):
    world.pool("web")
    world.release(on("web"), live=spec_of(on("retired")))
    world.add("HelmRelease", "app", "flux-system", spec={}, status={"conditions": [ready]})
    answer = world.ask()
    assert (answer.codes, answer.layer, answer.changes) == ([code], 2, {})


def test_a_merged_change_that_is_wrong_too_is_still_diagnosed(world):
    world.pool("search")
    world.release(on("search") | {"nodeSelector": {"dedicated": "serch"}}, live=spec_of(on("retired")))
    answer = world.ask()
    assert "node-selector" in answer.codes
    assert answer.changes == {"nodeSelector": {"dedicated": "search"}}


def test_a_limit_range_is_not_drift(world):
    world.pool("web")
    (pod,) = world.release(on("web") | {"resources": {}})
    pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "8"}}
    answer = world.ask()
    assert answer.codes == ["request-too-large"]
    assert "changed on admission" in answer.text


def test_with_only_pods_to_go_by_a_merged_fix_is_not_offered_again(world):
    world.pool("search")
    world.release(on("search"), live=spec_of(on("serch")))
    world.items = [item for item in world.items if item["kind"] in ("Node", "Pod")]
    world.kinds = ["Node", "Pod"]
    assert world.ask().codes == ["not-synced"]
