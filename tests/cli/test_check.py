import json
import re
import shutil

import pytest

from tests.cli.running import ROOT, SNAPSHOT, SUPPLY, run, values
from tests.lab.install import tool
from tests.sources.repos import commit, git, real_programs, write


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


def test_an_amount_that_kubernetes_would_refuse(repo):
    values(repo, "redis").write_text("namespace: redis\nresources:\n  requests:\n    memory: 2GB\n")
    code, out, _ = run("check", values(repo, "redis"), "--repo", repo)
    assert code == 1
    assert "custom-values.yaml:4: error" in out
    assert "2GB" in out


def test_an_old_fault_blocks_nobody_until_a_change_makes_it_worse(check, repo):
    commit(repo, {})
    path = values(repo, "contour-internal-0")
    path.write_text(path.read_text() + "podAnnotations: {team: edge}\n")
    for change in (["--since", "HEAD"], [path]):
        code, out, _ = check(*change, "--snapshot", SNAPSHOT)
        assert (code, out.splitlines()[-1]) == (0, "1 checked, 0 with a fault") and "no worse than before" in out
    path.write_text(path.read_text().replace("replicaCount: 2", "replicaCount: 3"))
    assert check("--since", "HEAD", "--snapshot", SNAPSHOT)[0] == 1


def test_a_repo_with_no_release_is_a_failure(tmp_path):
    for command in ("check", "releases"):
        code, out, err = run(command, "--repo", write(tmp_path, {"README.md": ""}))
        assert code == 1 and "No release was found" in out + err


@pytest.fixture
def layout(tmp_path, monkeypatch):
    def copy(name):
        commit(shutil.copytree(ROOT / "tests/cases/layouts" / name, tmp_path / "repo"), {})
        write(tmp_path, {"whypending.yaml": json.dumps({"repo": {"path": "repo", **real_programs()}})})
        monkeypatch.chdir(tmp_path)
        return tmp_path / "repo"

    return copy


def checked(*args):
    code, out, _ = run("check", *args, "--format", "json")
    found = json.loads(out)
    return code, [f"{own['cluster']}/{own['release']}" for own in found["releases"]], found


@pytest.mark.lab
@pytest.mark.parametrize(
    ("name", "file", "old", "new", "releases"),
    [
        ("kustomize", "components/spot/placement.yaml", "any", "all", ["prod-eu/mailer", "prod-us/mailer"]),
        ("layers", "values/env/prod/ledger.yaml", "replicas: 2", "replicas: 1", ["prod-1/ledger", "prod-2/ledger"]),
        (
            "app-of-apps",
            "charts/app-config/values-production.yaml",
            "tolerations: []",
            "tolerations: [{key: node-group, operator: Exists}]",
            ["production/app-config", "production/asset-manager"],
        ),
        ("helmfile", "environments/qa-1.yaml", "internals", "internal", ["qa-1/wiki"]),
    ],
)
def test_check_covers_the_releases_that_a_change_feeds(layout, name, file, old, new, releases):
    path = layout(name) / file
    path.write_text(path.read_text().replace(old, new))
    assert checked("--since", "HEAD")[:2] == (0, releases)


@pytest.mark.lab
def test_a_change_that_breaks_a_build_is_a_fault(layout):
    (layout("flux") / "apps/edge-ams/transcoder-patch.yaml").unlink()
    code, _, found = checked("--since", "HEAD")
    assert code == 1 and "transcoder-patch.yaml, which is not in the repo" in found["problems"][0]["message"]


@pytest.mark.lab
def test_releases_lists_each_with_its_files(layout):
    layout("flux")
    listed = json.loads(run("releases", "--format", "json")[1])
    files = ["charts/web/values.yaml", "apps/base/transcoder/release.yaml", "apps/edge-ams/transcoder-patch.yaml"]
    wanted = {"name": "transcoder", "cluster": "edge-ams", "namespace": "media", "deployer": "flux", "files": files}
    assert wanted.items() <= listed["releases"][2].items() and listed["unfollowed"] == []


@pytest.mark.lab
def test_check_in_a_further_repo_covers_the_releases_that_the_first_declares(layout, tmp_path, monkeypatch):
    first, second = layout("layers"), tmp_path / "values"
    shutil.move(first / "values", second / "values")
    for path in first.glob("clusters/*/*.yaml"):
        path.write_text(re.sub(r"gitops(\.git\n.*\n *ref:)", r"values\1", path.read_text()))
    commit(first, {})
    commit(second, {})
    settings = {"repo": {"path": "repo", **real_programs()}, "repos": [{"path": "values"}]}
    write(tmp_path, {"whypending.yaml": json.dumps(settings)})
    monkeypatch.chdir(second)
    path = second / "values/env/prod/ledger.yaml"
    path.write_text(path.read_text().replace("replicas: 2", "replicas: 1"))
    assert checked("--since", "HEAD", "--config", "../whypending.yaml")[:2] == (0, ["prod-1/ledger", "prod-2/ledger"])


@pytest.mark.lab
@pytest.mark.parametrize(("kind", "status"), [("branch", 1), ("tag", 0)])
def test_a_change_is_checked_for_the_branch_that_it_builds_on(layout, kind, status):
    root = layout("kustomize")
    path = root / "argocd/staging.yaml"
    path.write_text(path.read_text().replace("targetRevision: main", "targetRevision: live"))
    commit(root, {})
    git(root, kind, "live")
    commit(root, {"apps/checkout/overlays/staging/kustomization.yaml": "resources: [gone.yaml]"})
    assert checked("--since", "live")[0] == status
