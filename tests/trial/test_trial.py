"""A short slice of `./run trial`, and proof that it catches a fix which does not work."""

import pytest

from tests.trial import judge
from tests.trial.layouts import LAYOUTS
from tests.trial.product import Product
from tests.trial.trial import court, layout_of

pytestmark = pytest.mark.lab
MISSPELT_SELECTOR = 4


@pytest.fixture(scope="module")
def try_seed(tmp_path_factory):
    with court(tmp_path_factory.mktemp("failed")) as trying:
        yield trying


@pytest.mark.parametrize("seed", [4, 5, 8, 11, 12])
def test_a_planted_fault_is_fixed(try_seed, seed):
    result = try_seed(seed, layout_of(seed, list(LAYOUTS)))
    assert (result.verdict, result.commit_named) == (judge.FIXED, judge.RIGHT), result


@pytest.mark.parametrize("seed", [10])
def test_the_advice_is_right(try_seed, seed):
    result = try_seed(seed, layout_of(seed, list(LAYOUTS)))
    assert result.verdict == judge.ADVISED, result


def test_a_verified_patch_that_does_not_work_is_caught(try_seed, monkeypatch):
    honest = Product.diff

    def misspelt(product, release):
        lines = honest(product, release).splitlines(keepends=True)
        return "".join(line.replace("payments", "pavements") if line[0] == "+" else line for line in lines)

    monkeypatch.setattr(Product, "diff", misspelt)
    result = try_seed(MISSPELT_SELECTOR, "helm")
    assert result.verdict == judge.FALSE_VERIFIED, result
    assert result.reason.startswith("after the merge")
    assert "--snapshot" in result.replay
