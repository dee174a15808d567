import json

import pytest

from tests.cli.running import SNAPSHOT, SUPPLY, ask, one_message, run
from tests.sources.repos import commit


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


def test_with_no_repo_the_answer_comes_from_the_cluster(repo):
    asked = ["ask", "why is grafana Pending on prod?", "--snapshot", SNAPSHOT, "--format", "json"]
    step = json.loads(run(*asked)[1])["next_step"]
    assert (step["layer"], step["verified"], step["changes"]) == (2, True, [])
    assert [(e["object"], e["field"]) for e in step["edits"]] == [
        ("Deployment/grafana", "spec.template.spec.tolerations")
    ]
    assert [cause["code"] for cause in json.loads(run(*asked, "--cluster-only")[1])["causes"]] == ["taint"]


def test_explain(repo):
    out = run("explain", "redis-0", "-n", "redis", "--snapshot", SNAPSHOT, "--format", "json")[1]
    nodes = json.loads(out)["pods"]["redis/redis-0"]
    assert (nodes["gke-caches-46d3"], nodes["gke-default-26f5"]) == (["TaintToleration"], ["NodeAffinity"])
    assert "taint `dedicated=caches:NoSchedule`" in run("explain", "redis/redis-0", "--snapshot", SNAPSHOT)[1]
    assert "redis/redis-0" in one_message(run("explain", "redis-0", "--snapshot", SNAPSHOT))


def test_ask_fetches_a_remote_repo_once(repo, monkeypatch, tmp_path):
    commit(repo, {})
    config = tmp_path / "remote.yaml"
    config.write_text(json.dumps({"repo": {"url": str(repo), "cache_dir": str(tmp_path / "cache")}}))
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    code, out, _ = run("ask", "why is keda Pending on supply?", "--config", config, "--snapshot", SNAPSHOT)
    assert (code, "Pod state" in out) == (0, True)
    assert (tmp_path / "trace").read_text().count("built-in: git fetch") == 1
