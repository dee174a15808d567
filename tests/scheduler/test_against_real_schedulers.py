import pytest

from tests.lab import differential, oracle


@pytest.mark.lab
@pytest.mark.parametrize(("version", "seed", "pods"), [("1.34.3", 1, 50), ("1.23.6", 2, 70)])
def test_not_one_cell_differs(version, seed, pods):
    outcome = differential.Outcome()
    differential.compare(version, seed, outcome, pods)
    assert outcome.differences == []
    # A pod with a nodeName never reaches the scheduler.
    assert set(outcome.rejections) - {oracle.DEVICES} == set(oracle.PLUGINS) - {"NodeName"}
    if version == "1.34.3":
        assert outcome.rejections[oracle.DEVICES] > 100
        assert outcome.preemptions > 20
