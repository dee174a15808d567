import pytest

from bot.config.chat import EscalationConfig
from bot.config.schema import ClusterConfig, Config
from bot.escalation.owners import Owners, configured, from_codeowners

CONFIG = Config(
    clusters={"supply": ClusterConfig(owners=("U1", "S1", "U1")), "central": ClusterConfig()},
    escalation=EscalationConfig(codeowners={"@Shop/Platform": "S2", "ann": "U2"}, fallback=("U9",)),
)


def test_the_config_comes_first_and_pings_nobody_twice():
    assert configured(CONFIG, "supply") == Owners(("U1", "S1"), "config")
    assert configured(CONFIG, "central") is None


@pytest.mark.parametrize(
    ("config", "handles", "expected"),
    [
        (CONFIG, ["@ann", "@shop/platform", "@bob"], Owners(("U2", "S2"), "codeowners", ("@bob",))),
        (CONFIG, ["@bob"], Owners(("U9",), "fallback", ("@bob",))),
        (Config(), [], Owners((), "none")),
    ],
)
def test_then_codeowners_then_the_fallback(config, handles, expected):
    assert from_codeowners(config, handles) == expected
