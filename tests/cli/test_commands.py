import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from bot.cli.main import main
from tests.gitops.repos import commit
from tests.lab.install import tool

ROOT = Path(__file__).parents[2]
SUPPLY = "k8s-supply-prd-ase1"
SNAPSHOT = ROOT / f"tests/cases/{SUPPLY}.json.gz"


def run(*args):
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    return result.exit_code, result.stdout, result.stderr


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(ROOT / "tests/cases/repo", tmp_path / "repo")


def values(repo, release, cluster=SUPPLY):
    return repo / f"helm-overrides/{cluster}/{release}/custom-values.yaml"


def ask(repo, text, snapshot=SNAPSHOT):
    return run("ask", text, "--repo", repo, "--snapshot", snapshot, "--format", "json")


def test_the_demo_shows_each_layer():
    code, out, _ = run("demo", "--format", "json")
    assert (code, [report["next_step"]["layer"] for report in json.loads(out)]) == (0, [1, 2, 3])


def test_parse(repo):
    parsed = json.loads(run("parse", "redis-0 pending on supply -n cache", "--repo", repo)[1])
    assert [parsed[key] for key in ("question", "release", "cluster", "namespace")] == [
        "pending",
        "redis",
        SUPPLY,
        "cache",
    ]


@pytest.mark.parametrize(
    ("text", "candidates"),
    [
        ("why is contour Pending on supply?", ["contour-external", "contour-internal-0"]),
        ("why is redis Pending?", ["k8s-central-prd-ase1", SUPPLY]),
    ],
)
def test_an_unclear_name_is_asked_about(repo, text, candidates):
    report = json.loads(ask(repo, text)[1])
    assert (report["state"], sorted(report["candidates"])) == ("needs_input", candidates)


def test_a_loose_name_is_said_to_have_been_read(repo):
    report = json.loads(ask(repo, "why is opensearh Pending on supply?")[1])
    assert "Read `opensearh` as the release `opensearch`." in report["readings"]


def test_a_name_cannot_lead_out_of_the_repo(repo):
    code, out, _ = ask(repo, f"why is ../../etc Pending on {SUPPLY}?")
    assert (code, json.loads(out)["state"]) == (0, "not_found")


def one_message(result):
    code, out, err = result
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    return err


def test_broken_yaml(repo):
    values(repo, "redis").write_text("a: 1\nnodeSelector: [\n")
    assert f"helm-overrides/{SUPPLY}/redis/custom-values.yaml:" in one_message(
        ask(repo, "why is redis Pending on supply?")
    )


def test_an_amount_that_kubernetes_would_refuse(repo):
    values(repo, "redis").write_text("namespace: redis\nresources:\n  requests:\n    memory: 2GB\n")
    code, out, _ = run("check", values(repo, "redis"), "--repo", repo)
    assert code == 1
    assert "custom-values.yaml:4: error" in out
    assert "2GB" in out


def test_a_corrupt_snapshot(repo, tmp_path):
    (tmp_path / "cut.json.gz").write_bytes(gzip.compress(b'{"items": [' * 50)[:-9])
    assert "cut.json.gz" in one_message(ask(repo, "why is redis Pending on supply?", tmp_path / "cut.json.gz"))


def test_a_bad_config(repo, tmp_path):
    (tmp_path / "bad.yaml").write_text("repo:\n  pth: x\n")
    assert "bad.yaml:2" in one_message(run("ask", "why is redis Pending on supply?", "--config", tmp_path / "bad.yaml"))


def test_a_broken_template(repo, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/report.md.j2").write_text("fine\n{{ report.nonesuch }}")
    (tmp_path / "whypending.yaml").write_text("report:\n  templates: own\n")
    result = run("ask", "why is redis Pending on supply?", "--repo", repo, "--snapshot", SNAPSHOT)
    assert "report.md.j2:2" in one_message(result)


def test_with_no_repo_the_cluster_alone_is_offered(repo):
    asked = ["ask", "why is grafana Pending on prod?", "--snapshot", SNAPSHOT, "--format", "json"]
    assert json.loads(run(*asked)[1])["live_match"] == "Deployment/grafana"
    assert [cause["code"] for cause in json.loads(run(*asked, "--cluster-only")[1])["causes"]] == ["taint"]


def test_explain(repo):
    out = run("explain", "redis-0", "-n", "redis", "--snapshot", SNAPSHOT, "--format", "json")[1]
    nodes = json.loads(out)["pods"]["redis/redis-0"]
    assert (nodes["gke-caches-46d3"], nodes["gke-default-26f5"]) == (["TaintToleration"], ["NodeAffinity"])
    assert "taint `dedicated=caches:NoSchedule`" in run("explain", "redis/redis-0", "--snapshot", SNAPSHOT)[1]
    assert "redis/redis-0" in one_message(run("explain", "redis-0", "--snapshot", SNAPSHOT))


@pytest.fixture(params=["without helm", pytest.param("with helm", marks=pytest.mark.lab)])
def check(request, repo, tmp_path):
    helm = tool("helm") if request.param == "with helm" else tmp_path / "no-helm"
    (tmp_path / "whypending.yaml").write_text(f"repo:\n  path: repo\n  helm: {helm}\n")
    return lambda *args: run("check", *args)


@pytest.mark.parametrize("evidence", [[], ["--snapshot", SNAPSHOT]], ids=["repo", "snapshot"])
def test_check_flags_the_copied_selector_and_passes_the_healthy(check, repo, evidence):
    code, out, _ = check(values(repo, "contour-internal-0"), "--format", "github", *evidence)
    assert code == 1
    assert out.startswith(
        f"::error file=helm-overrides/{SUPPLY}/contour-internal-0/custom-values.yaml,line=4,title=selector-key-style::"
    )
    healthy = ("contour-external", "keda", "cert-manager", "argo-rollouts", "metrics-server", "reloader", "prometheus")
    code, out, _ = check(*(values(repo, name) for name in healthy), *evidence)
    assert (code, out.splitlines()[-1]) == (0, "7 checked, 0 with a fault")


@pytest.mark.lab
@pytest.mark.parametrize(
    ("release", "code"),
    [
        ("flagger", "scheduling-gate"),
        ("netdata", "create-rejected"),
        ("registry-ui", "create-rejected"),
        ("jenkins", "quota-exceeded"),
    ],
)
def test_check_foresees_pods_that_would_never_reach_a_node(repo, tmp_path, release, code):
    (tmp_path / "whypending.yaml").write_text(f"repo:\n  path: repo\n  helm: {tool('helm')}\n")
    out = run("check", values(repo, release), "--snapshot", SNAPSHOT, "--format", "json")[1]
    assert [problem["code"] for problem in json.loads(out)["releases"][0]["problems"]] == [code]


def test_check_is_quiet_about_a_sound_release(check, repo):
    out = check(values(repo, "keda"), "--format", "json")[1]
    assert json.loads(out)["releases"][0]["problems"] == []


def test_check_allows_for_the_pods_being_replaced(check, repo):
    """Its two pods hold the pool's two nodes by anti-affinity; a third replica is one too many."""
    path = values(repo, "envoy-edge")
    assert check(path, "--snapshot", SNAPSHOT)[0] == 0
    path.write_text(path.read_text().replace("replicaCount: 2", "replicaCount: 3"))
    code, out, _ = check(path, "--snapshot", SNAPSHOT, "--format", "json")
    assert (code, [p["code"] for p in json.loads(out)["releases"][0]["problems"]]) == (1, ["pod-anti-affinity"])


def test_check_since_a_ref_takes_only_what_changed(check, repo):
    commit(repo, {})
    path = values(repo, "keda")
    path.write_text(path.read_text().replace("dedicated: platform", "dedicated: platfrom"))
    code, out, _ = check("--since", "HEAD")
    assert (code, out.splitlines()[-1]) == (1, "1 checked, 1 with a fault")


@pytest.mark.lab
def test_the_wheel_holds_the_templates_and_the_demo(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", tmp_path, ROOT], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", wheel],
        check=True,
        capture_output=True,
    )
    script = "import bot.cli.main as m; print(m.__file__); m.main(['demo'])"
    out = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path / "site", check=True, capture_output=True, text=True
    ).stdout
    assert out.startswith(str(tmp_path / "site"))
    assert "Layer 3 refusal" in out
