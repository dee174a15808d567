"""Puts a generated cluster on a server, and its releases in a git repo."""

import base64
import itertools
import json
import shutil
import urllib.request
from pathlib import Path

import yaml

from bot.cluster.kinds import KINDS
from tests.bench.cluster import NAME, Cluster
from tests.cluster.fake_api import PLURALS, FakeApi
from tests.lab.controlplane import ControlPlane
from tests.sources.repos import application, commit

ROOT = Path(__file__).parents[2]
CHART = ROOT / "tests/cases/repo/charts/service"
SIBLINGS = 100  # healthy releases in the repo


def write_repo(cluster: Cluster, folder: Path) -> Path:
    shutil.copytree(CHART, folder / "charts/service")
    applications = []
    for app in cluster.apps[3 : 3 + SIBLINGS] + cluster.broken:
        values = Path("helm-overrides", NAME, app.name, "custom-values.yaml")
        (folder / values).parent.mkdir(parents=True, exist_ok=True)
        (folder / values).write_text(yaml.safe_dump(app.values, sort_keys=False))
        if app.charted:
            source = {"repoURL": "https://git.example.com/gitops.git", "path": "charts/service"}
            source["helm"] = {"releaseName": app.name, "valueFiles": [f"../../{values}"]}
            spec = {"destination": {"name": NAME, "namespace": app.namespace}, "source": source}
            applications.append(application(f"{NAME}-{app.name}", spec))
    commit(folder, {"applications.yaml": yaml.safe_dump_all(applications)})
    for values in folder.glob("helm-overrides/*/*/custom-values.yaml"):  # so that each answer has a history to read
        values.write_text(f"{values.read_text()}# Owned by the shop team.\n")
    commit(folder, {})
    return folder


def fill_fake(api: FakeApi, cluster: Cluster) -> None:
    for kind, namespace, name, content in cluster.items():
        api.objects[PLURALS[kind]][namespace, name] = content
    api.add(*cluster.events())


def fill_real(plane: ControlPlane, cluster: Cluster) -> None:
    """Straight into etcd, which takes seconds where the API takes minutes. The server serves them from its cache."""
    prefixes = {kind.name: kind.plural for kind in KINDS} | {"Node": "minions"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    items = cluster.items()
    while batch := list(itertools.islice(items, 50)):
        puts = []
        for kind, namespace, name, content in batch:
            key = "/".join(filter(None, ["/registry", prefixes[kind], namespace, name]))
            pair = {"key": base64.b64encode(key.encode()).decode(), "value": base64.b64encode(content()).decode()}
            puts.append({"requestPut": pair})
        opener.open(f"{plane.etcd_url}/v3/kv/txn", json.dumps({"success": puts}).encode()).close()
    plane.create_all(cluster.events())  # these are read from etcd for each request, so they are stored as usual


def least_privileged(plane: ControlPlane) -> Path:
    kubeconfig = plane.service_account_kubeconfig("whypending", "whypending", NAME)
    plane.create_all(yaml.safe_load_all((ROOT / "deploy/rbac.yaml").read_text()))
    return kubeconfig
