"""A short slice of `./run trial --ahead`."""

import pytest

from tests.trial import ahead

pytestmark = pytest.mark.lab


def test_replica_counts_and_drains_come_true():
    """Every node has one replica, so the outcome does not hang on where the scheduler puts them."""
    one_each = {"nodes": 3, "workloads": 1, "replicas": 3, "drains": True}
    with ahead.court() as try_seed:
        stranding = try_seed(1, rule="apart", budget=None, **one_each)
        blocked = try_seed(3, rule="spread", budget={"maxUnavailable": 0}, **one_each)
    assert [check.verdict for check in (*stranding, *blocked)] == [ahead.RIGHT] * 4, (stranding, blocked)
    assert stranding[1].happened[0] and blocked[1].happened[1] and blocked[0].happened, (stranding, blocked)
