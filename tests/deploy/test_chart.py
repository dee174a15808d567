"""The chart, installed on a real API server. With no kubelet there, its pods are admitted but do not run."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from bot.config.load import load
from bot.model.question import Catalogue
from bot.questions.alerts import parse_alert
from tests.lab.controlplane import ControlPlane
from tests.lab.install import tool

pytestmark = pytest.mark.lab
DEPLOY = Path(__file__).parents[2] / "deploy"
CONFIG = {"repo": {"url": "https://git.example.com/gitops.git"}, "clusters": {"home": {"in_cluster": True}}}
REQUIRED = ["--set", "image.repository=registry.example.com/whypending", "--set-json", f"config={json.dumps(CONFIG)}"]


def helm(*arguments) -> subprocess.CompletedProcess[str]:
    return subprocess.run([tool("helm"), *arguments], capture_output=True, text=True)


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        plane.start_controllers()
        yield plane


@pytest.mark.parametrize(
    ("namespace", "settings", "replicas", "claims", "budgets"),
    [
        ("single", "kubeconfigSecret=clusters", 1, 1, 0),
        ("several", "database=postgresql,replicas=3,clusters={home}", 3, 0, 1),
    ],
)
def test_it_installs_under_restricted_pod_security(plane, tmp_path, namespace, settings, replicas, claims, budgets):
    plane.namespace(namespace, {"pod-security.kubernetes.io/enforce": "restricted"})
    where = ["--kubeconfig", plane.kubeconfig, "-n", namespace]
    done = helm("install", "whypending", DEPLOY / "chart", *where, *REQUIRED, "--set", settings)
    assert done.returncode == 0, done.stderr

    def items(plural, root="/api/v1"):
        return plane.call("GET", f"{root}/namespaces/{namespace}/{plural}")["items"]

    while len(pods := items("pods")) < replicas:
        assert not [event["message"] for event in items("events") if "PodSecurity" in event["message"]]
        time.sleep(0.2)
    (container,) = pods[0]["spec"]["containers"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert container["readinessProbe"]["httpGet"]["path"] == "/readyz"
    assert items("services")[0]["spec"]["selector"].items() <= pods[0]["metadata"]["labels"].items()
    assert len(items("persistentvolumeclaims")) == claims
    assert len(items("poddisruptionbudgets", "/apis/policy/v1")) == budgets
    (config,) = [item["data"] for item in items("configmaps") if item["metadata"]["name"] == "whypending"]
    (tmp_path / "whypending.yaml").write_text(config["whypending.yaml"])
    assert load(tmp_path / "whypending.yaml").clusters["home"].in_cluster


def test_several_replicas_on_sqlite_are_refused():
    assert "need database: postgresql" in helm("template", DEPLOY / "chart", *REQUIRED, "--set", "replicas=2").stderr


def test_the_bot_reads_what_the_alertmanager_template_prints(tmp_path):
    """Helm stands in for Alertmanager: both use Go's templates."""
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: alert, version: 1.0.0}")
    shutil.copy(DEPLOY / "alertmanager.tmpl", tmp_path / "templates/_alert.tpl")
    (tmp_path / "templates/out.yaml").write_text('text: {{ include "whypending.text" .Values | toJson }}')
    labels = {"alertname": "KubePodNotReady", "cluster": "supply", "namespace": "cache", "pod": "redis-0"}
    alerts = [{"Labels": labels, "Annotations": {"summary": "Pod has been in a non-ready state."}}]
    done = helm("template", tmp_path, "--set-json", f"Alerts={json.dumps(alerts)}")
    got = parse_alert(json.loads(done.stdout.partition("text: ")[2]), Catalogue({"supply": ("redis",)})).question
    assert (got.release, got.cluster, got.namespace, got.pod) == ("redis", "supply", "cache", "redis-0")


def test_values_that_look_like_numbers_stay_text(tmp_path):
    (tmp_path / "values.yaml").write_text('image: {tag: 20261225}\npersistence: {storageClass: "-"}\n')
    done = helm("template", "2026", DEPLOY / "chart", "-n", "42", *REQUIRED, "-f", tmp_path / "values.yaml")
    made = {manifest["kind"]: manifest for manifest in yaml.safe_load_all(done.stdout)}
    pod = made["Deployment"]["spec"]["template"]["spec"]
    assert (pod["containers"][0]["image"], pod["serviceAccountName"]) == (
        "registry.example.com/whypending:20261225",
        "2026",
    )
    assert made["Deployment"]["metadata"]["namespace"] == "42"
    assert made["PersistentVolumeClaim"]["spec"]["storageClassName"] == ""


def test_under_any_name_its_service_account_can_read_its_cluster(plane):
    plane.namespace("whypending")
    plane.namespace("tools")
    plane.create_all(yaml.safe_load_all((DEPLOY / "rbac.yaml").read_text()))
    done = helm("install", "oncall", DEPLOY / "chart", "--kubeconfig", plane.kubeconfig, "-n", "tools", *REQUIRED)
    assert done.returncode == 0, done.stderr

    def may_list(**what):
        spec = {"user": "system:serviceaccount:tools:oncall", "resourceAttributes": {"verb": "list", **what}}
        return plane.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})["status"][
            "allowed"
        ]

    leases = [
        {"group": "coordination.k8s.io", "resource": "leases", "namespace": n}
        for n in ("kube-system", "kube-node-lease")
    ]
    while not all(may_list(**what) for what in [{"resource": "pods"}, *leases]):
        time.sleep(0.2)
    assert not may_list(resource="secrets")


def test_the_deploy_key_and_known_hosts_are_where_the_images_ssh_looks():
    ssh = ["--set", "ssh.keySecret=deploy-key"]
    assert "ssh.knownHosts is required" in helm("template", DEPLOY / "chart", *REQUIRED, *ssh).stderr
    done = helm("template", DEPLOY / "chart", *REQUIRED, *ssh, "--set", "ssh.knownHosts=git.test ssh-ed25519 AAAA")
    made = {manifest["kind"]: manifest for manifest in yaml.safe_load_all(done.stdout)}
    pod = made["Deployment"]["spec"]["template"]["spec"]
    mounts = {mount["name"]: mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]}
    settings = (DEPLOY / "ssh_config").read_text().split()
    assert {f"{mounts['ssh']}/ssh-privatekey", f"{mounts['config']}/known_hosts"} <= set(settings)
    assert {"name": "ssh", "secret": {"secretName": "deploy-key", "defaultMode": 0o440}} in pod["volumes"]
    assert made["ConfigMap"]["data"]["known_hosts"] == "git.test ssh-ed25519 AAAA"
