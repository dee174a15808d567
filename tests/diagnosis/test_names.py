import pytest

from bot.inventory import names


@pytest.mark.parametrize(
    ("typed", "name", "typo"),
    [
        ("monitorng", "monitoring", True),
        ("Monitoring", "monitoring", True),
        ("plaftorm", "platform", True),
        ("high_mem", "high-mem", True),
        ("contour-internal-0", "contour-internal-1", False),
        ("contour-internal", "contour-external", False),
        ("pool-a", "pool-b", False),
        ("us-east-1c", "us-east-1a", False),
        ("tue", "true", True),
        ("gpu", "vgpu", False),
        ("cpu", "gpu", False),
        ("cpu-pool", "gpu-pool", False),
        ("db-prd", "db-stg", False),
        ("pd-sdd", "pd-ssd", True),
        ("highcup", "highcpu", True),
        ("highgpu", "highcpu", False),
        ("standard-rwx", "standard-rwo", False),
        ("gp3-encrypted", "gp3-unencrypted", False),
        ("secure-runners", "insecure-runners", False),
        ("mem-large", "mem-xlarge", False),
    ],
)
def test_what_counts_as_a_typo(typed, name, typo):
    assert names.is_typo(typed, name) is typo


@pytest.mark.parametrize(
    ("typed", "right"), [("db-creds", "db-credentials"), ("ssd", "pd-ssd"), ("pd", None), ("premium", None)]
)
def test_a_name_is_completed_only_when_one_fits(typed, right):
    assert names.completed(typed, ["db-credentials", "pd-ssd", "pd-balanced"]) == right
