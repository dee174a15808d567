import json
import os

import pytest

from bot.cluster.client.kubeconfig import context_for
from bot.config.schema import ClusterConfig
from bot.errors import InputError, UnreachableError
from tests.cluster.fake_api import write_kubeconfig

SUPPLY, CENTRAL = "k8s-supply-prd-ase1", "k8s-central-prd-ase1"
SERVER = "https://127.0.0.1:1"


@pytest.fixture
def choose(tmp_path):
    def choose(contexts, name=SUPPLY, others=(CENTRAL,), **config):
        path = write_kubeconfig(tmp_path / "config", SERVER, *contexts)
        return context_for(name, ClusterConfig(kubeconfig=path, **config), others).name

    return choose


@pytest.mark.parametrize(
    "contexts",
    [
        [SUPPLY, CENTRAL],
        [SUPPLY, f"old-{SUPPLY}"],
        [f"gke_project_asia-southeast1_{SUPPLY}", CENTRAL],
        [f"arn:aws:eks:region:1:cluster/{SUPPLY}", f"x{SUPPLY}"],
        ["lab"],
        ["default"],
        ["kind-kind"],
        ["kubernetes-admin@kubernetes"],
        ["supply"],
    ],
)
def test_the_context_is_found(choose, contexts):
    assert choose(contexts[::-1]) == contexts[0]


@pytest.mark.parametrize(
    "contexts",
    [
        [CENTRAL],
        ["central"],
        ["staging"],
        ["k8s-supply-stg-ase1"],
        ["k8s-other-prd-use1"],
        [f"{SUPPLY}0"],
        ["lab", "default"],
    ],
)
def test_another_clusters_context_is_never_taken(choose, contexts):
    with pytest.raises(UnreachableError, match=f"no kubeconfig context is named for {SUPPLY}"):
        choose(contexts)


def test_a_name_that_ends_another_clusters_name(choose):
    with pytest.raises(UnreachableError):
        choose(["gke_project_eu-shop", "lab"], "shop", ["eu-shop"])


def test_several_matches_are_named(choose):
    with pytest.raises(UnreachableError, match=f"several .*a_{SUPPLY}, b_{SUPPLY}"):
        choose([f"a_{SUPPLY}", f"b_{SUPPLY}"])


def test_the_configured_and_the_current_context(choose):
    assert choose([SUPPLY, "mine"], context="mine") == "mine"
    assert choose(["current", "other"], "") == "current"
    with pytest.raises(UnreachableError, match="no context gone"):
        choose([SUPPLY], context="gone")


def test_the_environments_files_are_merged_and_never_guessed_from(tmp_path, monkeypatch):
    first = write_kubeconfig(tmp_path / "first", SERVER, "lab")
    second = write_kubeconfig(tmp_path / "second", SERVER, CENTRAL, user={"tokenFile": "token"})
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([second, str(tmp_path / "absent"), first]))
    assert context_for("lab", ClusterConfig()).user == {"tokenFile": str(tmp_path / "token")}
    assert context_for("", ClusterConfig()).name == CENTRAL
    monkeypatch.setenv("KUBECONFIG", first)
    with pytest.raises(UnreachableError):
        context_for(SUPPLY, ClusterConfig())


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "cannot be read"),
        ("users:\n- token: 'hunter2-secret\n  x: [", "not valid YAML"),
        ("```yaml\nkind: Config\n```", "a Markdown code fence"),
        ("users:\n\t- name: a", "a tab"),
        ("kind:\u00a0Config\nusers: []", "a no-break space"),
        ("just text", "not a kubeconfig"),
        (json.dumps({"contexts": [{"name": "lab", "context": {"cluster": "gone"}}]}), "names no cluster"),
    ],
)
def test_a_named_file_that_is_broken(tmp_path, content, said):
    path = tmp_path / "config"
    if content:
        path.write_text(content)
    with pytest.raises(InputError, match=said) as raised:
        context_for("lab", ClusterConfig(kubeconfig=str(path)))
    assert raised.value.file == str(path)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "context"),
    [
        ("prod", "pre-prod"),
        ("prod", "pre_prod"),
        ("prod", "dr-prod"),
        ("prod", "gke_acme_us-east1_non-prod"),
        ("prod", "arn:aws:eks:us-east-1:1:cluster/pre-prod"),
        ("prod-eu", "pre-prod-eu"),
        ("shop", "staging-shop"),
    ],
)
@pytest.mark.parametrize("beside", [[], ["staging"]])
def test_a_prefix_that_makes_it_another_cluster(choose, name, context, beside):
    with pytest.raises(UnreachableError, match="no kubeconfig context is named"):
        choose([context, *beside], name)


@pytest.mark.parametrize(
    "context", ["gke_acme_us-east1_prod", "arn:aws:eks:r:1:cluster/prod", "me@prod", "kind-prod", "acme-prod"]
)
def test_a_prefix_that_a_tool_or_a_company_adds(choose, context):
    assert choose(["pre-prod", context], "prod") == context


@pytest.mark.parametrize(("first", "current"), [("", "a"), ("# nothing\n", "a"), ("current-context: b", "b")])
def test_a_merged_file_may_be_empty_or_partial(tmp_path, monkeypatch, first, current):
    (tmp_path / "first").write_text(first)
    second = write_kubeconfig(tmp_path / "second", SERVER, "a", "b")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([str(tmp_path / "first"), second]))
    assert context_for("", ClusterConfig()).name == current


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_powershell_indented_with_tabs(tmp_path, encoding):
    path = tmp_path / "config"
    write_kubeconfig(path, SERVER, "lab")
    path.write_text(json.dumps(json.loads(path.read_text()), indent="\t"), encoding, newline="\r\n")
    assert context_for("lab", ClusterConfig(kubeconfig=str(path))).cluster == {"server": SERVER}
