"""A first start: `init`, and the commands with nothing but a kubeconfig."""

import json
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from click.testing import CliRunner

from bot.cli.ask import current_context, everywhere
from bot.cli.main import main
from bot.cli.options import Flags
from bot.config.load import load
from tests.cluster.fake_api import write_kubeconfig

ROOT = Path(__file__).parents[2]
SUPPLY = "k8s-supply-prd-ase1"
GKE = f"gke_acme_asia-southeast1_{SUPPLY}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WHYPENDING_CONFIG", raising=False)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))


def contexts(*names):
    return write_kubeconfig(Path("kubeconfig"), "https://127.0.0.1:1", *names)


def init(*flags):
    done = CliRunner().invoke(main, ["init", *flags])
    assert done.exit_code == 0, done.output
    return load(Path("whypending.yaml")), done.output


def test_in_a_repo_its_clusters_get_their_contexts_and_the_rest_are_comments(tmp_path):
    shutil.copytree(ROOT / "tests/cases/repo", tmp_path, dirs_exist_ok=True)
    contexts(GKE, "minikube")
    config, _ = init()
    assert (config.repo.path, {name: c.context for name, c in config.clusters.items()}) == (
        str(tmp_path),
        {SUPPLY: GKE},
    )
    text = Path("whypending.yaml").read_text()
    assert '# "minikube":' in text and '# "k8s-central-prd-ase1":' in text


def test_a_repo_beside_the_config_is_written_without_the_way_there(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests/cases/repo", tmp_path / "gitops")
    (tmp_path / "bot").mkdir()
    monkeypatch.chdir(tmp_path / "bot")
    init("--repo", "../gitops")
    assert f'path: "{tmp_path / "gitops"}"' in Path("whypending.yaml").read_text()


def test_ask_names_the_current_context(tmp_path):
    assert current_context(Flags(kubeconfig=write_kubeconfig(tmp_path / "one", "http://127.0.0.1", "lab"))) == "lab"
    assert current_context(Flags(kubeconfig=str(tmp_path / "missing"))) == "cluster"


def test_without_a_repo_each_context_is_a_cluster(tmp_path):
    odd = 'no: "#1"\nnext'
    config, _ = init("--kubeconfig", contexts(GKE, odd))
    assert (config.repo, {name: c.context for name, c in config.clusters.items()}) == (None, {SUPPLY: GKE, odd: odd})
    assert config.clusters[SUPPLY].kubeconfig == str(tmp_path / "kubeconfig")


def test_with_nothing_at_hand_the_config_loads_and_the_link_holds_the_manifest():
    config, output = init()
    link = urlsplit(next(word for word in output.split() if word.startswith("https://api.slack.com/apps?new_app=1")))
    manifest = yaml.safe_load((ROOT / "deploy/slack-manifest.yaml").read_text())
    assert (config.clusters, json.loads(parse_qs(link.query)["manifest_json"][0])) == ({}, manifest)


def test_it_never_overwrites():
    Path("whypending.yaml").write_text("mine")
    done = CliRunner().invoke(main, ["init"])
    assert (done.exit_code, Path("whypending.yaml").read_text()) == (2, "mine")
    assert "never overwrites" in done.output


def test_served_from_a_kubeconfig_alone_its_contexts_are_the_clusters():
    twins = [f"arn:aws:eks:{region}:1:cluster/shop" for region in ("us-east-1", "eu-west-1")]
    path = contexts(GKE, "lab", *twins)
    served = everywhere(Flags(kubeconfig=path)).clusters
    assert {name: c.context for name, c in served.items()} == {SUPPLY: GKE, "lab": "lab"} | {t: t for t in twins}
    assert list(everywhere(Flags(kubeconfig=path, context="lab")).clusters) == ["lab"]
