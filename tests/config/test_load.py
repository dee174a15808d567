import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bot.config.load import MAX_BYTES, load
from bot.config.schema import Config
from bot.errors import InputError

SAMPLE = """\
repo:
  path: ../gitops
  charts:
    - {releases: "redis*", name: redis, repo: oci://charts.example.com, version: 1.10}
clusters:
  supply: &shared
    context: supply
    owners: [U0OWNER01, S0GROUP01]
  central:
    <<: *shared
    snapshot: central.json
  bare:
escalation:
  wait_seconds: 90
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "whypending.yaml"
        path.write_bytes(text.encode(encoding) if isinstance(text, str) else text)
        return load(path)

    return read


def test_values_and_paths(read, tmp_path):
    config = read(SAMPLE)
    assert config.repo.path == str(tmp_path.parent / "gitops")
    assert config.repo.charts[0].version == "1.10"
    assert config.clusters["central"].snapshot == str(tmp_path / "central.json")
    assert config.clusters["central"].owners == ("U0OWNER01", "S0GROUP01")
    assert config.clusters["bare"].owners == ()
    assert config.escalation.wait_seconds == 90


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"])
def test_as_windows_saves_it(read, encoding):
    assert read(SAMPLE.replace("\n", "\r\n"), encoding) == read(SAMPLE)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("repo:\n  path: x\nclustres: {}\n", 3, "unknown key `clustres`; did you mean `clusters`?"),
        ("clusters:\n  a:\n    zzz: 1\n", 3, "the keys here are context"),
        ("escalation:\n  wait_seconds: 10m\n", 2, "escalation.wait_seconds: expected a number of seconds"),
        ("escalation:\n  wait_seconds: 0\n", 2, "above 0"),
        ("clusters:\n  a:\n    owners: U01\n", 3, "expected a list"),
        ("clusters:\n  a:\n    owners:\n      - U01\n      - '@ann'\n", 5, "a Slack user ID"),
        ("clusters: [a, b]\n", 1, "found a list"),
        ("slack:\n  channels:\n    general: {listen: true}\n", 3, "a Slack channel ID"),
        ("slack:\n  users:\n    U01:\n      clusters:\n", 4, "write [] for none"),
        ("clusters:\n  a: {}\n  a: {}\n", 3, "duplicate key `a`, first on line 2"),
        ("repo:\n  path: [x\nclusters: {}\n", 3, "not valid YAML"),
        ("repo:\n\tpath: x\n", 2, "indent with spaces"),
        ("repo:\n  branch: main\n", 1, "needs `path`"),
        ("repo:\n  path: x\n  values: values.yaml\n", 3, "{cluster} and {release}"),
        ("clusters:\n  a: {aliases: [x]}\n  b: {aliases: [x]}\n", 3, "already means a"),
        ("report:\n  references:\n    - path: x\n", 3, "`title` is missing"),
        ("clusters: {}\n---\nclusters: {}\n", 3, "second YAML document"),
        ("clusters: &a\n  <<: *a\n", 1, "include itself"),
        (b"repo:\n  path: caf\xe9\n", 2, "not UTF-8"),
        ("# nothing\n", None, "empty"),
    ],
)
def test_a_fault_names_file_line_and_cause(read, text, line, cause):
    with pytest.raises(InputError, match=re.escape(cause)) as raised:
        read(text)
    assert raised.value.file.endswith("whypending.yaml")
    assert raised.value.line == line


def test_non_breaking_spaces_are_spaces(read):
    assert read(SAMPLE.replace(" ", "\u00a0")) == read(SAMPLE)


def alias_bomb():
    lines = ["clusters:", "  a0: &a0 {context: x}"]
    for n in range(1, 12):
        nine_of_the_last = ", ".join([f"*a{n - 1}"] * 9)
        lines.append(f"  a{n}: &a{n} {{<<: [{nine_of_the_last}]}}")
    return "\n".join(lines)


LIMITS = {"aliases": alias_bomb(), "larger": "#" * (MAX_BYTES + 1), "nested": "a: " + "[" * 600}
LIMITS["values$"] = "a: [" + "x," * 400_000 + "]"


@pytest.mark.parametrize("cause", LIMITS)
def test_limits(read, cause):
    with pytest.raises(InputError, match=cause):
        read(LIMITS[cause])


def test_a_long_token_is_redacted_before_it_is_cut(read):
    with pytest.raises(InputError, match="redacted") as raised:
        read(f"repo: https://x-access-token:{'s3cr3t' * 20}@git.example/r")
    assert "s3cr3t" not in str(raised.value)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load(tmp_path / "absent.yaml")


@settings(
    max_examples=200, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.integers(0, len(SAMPLE)), st.integers(0, 8), st.text("&*!%[]{}:-?|>'\"\n \t\0a1<\\", max_size=5))
def test_any_damage_gives_a_config_or_a_clear_fault(read, at, cut, insert):
    try:
        assert isinstance(read(SAMPLE[:at] + insert + SAMPLE[at + cut :]), Config)
    except InputError as error:
        assert error.file and "\n" not in str(error)


def test_a_choice_among_words(read):
    assert read("clusters: {a: {severity: Warning}}").clusters["a"].severity == "warning"
    with pytest.raises(InputError, match="expected one of critical, error, info, warning, found `high`"):
        read("clusters: {a: {severity: high}}")


def test_each_of_several_repos_is_checked_and_anchored(read, tmp_path):
    (repo,) = read("repos: [{path: apps, kustomize: bin/kustomize}]").repos
    assert (repo.path, repo.kustomize) == (str(tmp_path / "apps"), str(tmp_path / "bin/kustomize"))
    with pytest.raises(InputError, match="repos: needs `path`"):
        read("repos: [{branch: main}]")
