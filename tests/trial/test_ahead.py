"""A short slice of `./run trial --ahead`."""

import pytest

from tests.trial import ahead

pytestmark = pytest.mark.lab


def test_replica_counts_and_drains_come_true():
    with ahead.court() as try_seed:
        stranding, blocked = try_seed(6), try_seed(8)
    assert [check.verdict for check in (*stranding, *blocked)] == [ahead.RIGHT] * 4, (stranding, blocked)
    assert stranding[1].happened[0] and blocked[1].happened[1]
