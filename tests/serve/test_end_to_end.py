"""A real control plane, a git repo, helm and `whypending serve`, under exactly the role in deploy/rbac.yaml."""

import asyncio
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lab.controlplane import ControlPlane
from tests.lab.install import tool
from tests.serve.process import Bot
from tests.serve.recorded import CASES, SUPPLY
from tests.sources.repos import git

pytestmark = pytest.mark.lab
RBAC = Path(__file__).parents[2] / "deploy" / "rbac.yaml"
RELEASE, NAMESPACE = "contour-internal-0", "projectcontour"
VALUES = f"helm-overrides/{SUPPLY}/{RELEASE}/custom-values.yaml"


def run(*command, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def node(name: str, pool: str) -> dict:
    size = {"cpu": "4", "memory": "16Gi", "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"dedicated": pool, "kubernetes.io/hostname": name}},
        "spec": {"taints": [{"key": "dedicated", "value": pool, "effect": "NoSchedule"}]},
        "status": {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]},
    }


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(name=SUPPLY) as plane:
        plane.start_scheduler()
        plane.start_controllers()
        plane.create_all(node(f"{pool}-{n}", pool) for pool in (RELEASE, "monitoring") for n in "ab")
        plane.namespace(NAMESPACE)
        run(tool("kubectl"), "--kubeconfig", plane.kubeconfig, "apply", "-f", RBAC)
        yield plane


def deploy(plane: ControlPlane, repo: Path) -> None:
    """What Argo CD would do."""
    manifests = run(tool("helm"), "template", RELEASE, repo / "charts/service", "-n", NAMESPACE, "-f", repo / VALUES)
    run(tool("kubectl"), "--kubeconfig", plane.kubeconfig, "apply", "-n", NAMESPACE, "-f", "-", input=manifests)


def unschedulable(plane: ControlPlane) -> int:
    pods = plane.call("GET", f"/api/v1/namespaces/{NAMESPACE}/pods")["items"]
    return sum(c.get("reason") == "Unschedulable" for pod in pods for c in pod["status"].get("conditions", ()))


@pytest.fixture
async def repo(plane, tmp_path):
    repo = shutil.copytree(CASES / "repo", tmp_path / "gitops")
    git(repo, "init", "-q", "-b", "main")
    git(repo, "remote", "add", "origin", "git@github.com:example/gitops.git")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Copy contour from central <!channel>")
    deploy(plane, repo)
    while unschedulable(plane) < 2:  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    yield repo
    scope = ("--kubeconfig", plane.kubeconfig, "-n", NAMESPACE)
    run(tool("kubectl"), *scope, "delete", "deployments,replicasets,pods", "--all", "--grace-period=0", "--force")


def config(plane: ControlPlane, repo: Path) -> dict:
    kubeconfig = plane.service_account_kubeconfig("whypending", "whypending")
    return {
        "repo": {"path": str(repo), "helm": str(tool("helm"))},
        "clusters": {SUPPLY: {"kubeconfig": str(kubeconfig)}},
        "slack": {"watch_interval_seconds": 0.5},
    }


@pytest.mark.parametrize("mode", ["socket", "http"])
async def test_from_the_question_to_the_recovery(plane, repo, slack, serve, mode):
    await serve(config(plane, repo), mode)
    thread = await slack.say(f"why is {RELEASE} Pending on {SUPPLY}?")
    (report,) = await slack.replies(thread)
    commit = git(repo, "rev-parse", "HEAD")
    assert f"`{RELEASE}` is down" in report.text and f"dedicated: {RELEASE}" in report.body
    assert "Layer 1" in report.body and "Verified" in report.body and "FailedScheduling" in report.body
    assert f"<https://github.com/example/gitops/blob/{commit}/{VALUES}#L4|" in report.body
    assert "<!channel>" not in report.body and "forbidden" not in report.body.lower()

    await slack.click(report, "Watch")
    await slack.click(report, "Show the diff")
    (patch,) = await slack.until(lambda: [file for post in slack.said(thread) for file in post.files])
    git(repo, "apply", stdin=patch["content"].encode())
    git(repo, "commit", "-qam", "Use this cluster's pool")
    deploy(plane, repo)
    async with asyncio.timeout(120):
        while not report.text.startswith("✅ *Resolved"):
            plane.run_bound_pods()
            await asyncio.sleep(0.3)
    assert unschedulable(plane) == 0

    requests = plane.audit("system:serviceaccount:whypending:whypending")
    assert {"list", "watch"} <= {request["verb"] for request in requests} <= {"get", "list", "watch"}
    assert not [request for request in requests if request.get("objectRef", {}).get("resource") == "secrets"]


async def test_doctor_finds_the_role_enough_and_a_smaller_one_not(plane, repo, slack, tmp_path):
    variables = slack.environment("socket") | {"WHYPENDING_CLUSTERS": SUPPLY}
    bot = Bot(tmp_path, config(plane, repo), variables)
    assert await (await bot.spawn("doctor")).wait() == 0, bot.log.read_text()
    assert f"ok    cluster {SUPPLY}" in bot.log.read_text()

    rules = [{"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["get", "list", "watch"]}]
    bot.config["clusters"][SUPPLY]["kubeconfig"] = str(plane.user_kubeconfig("reader", rules))
    assert await (await bot.spawn("doctor")).wait() == 1
    assert "PersistentVolumeClaim" in bot.log.read_text() and "Apply deploy/rbac.yaml" in bot.log.read_text()
