"""From a live object's marks to its release."""

import json

import pytest

from bot.model.objects import Owner, Resource
from tests.sources.repos import application, chart, repo, write

TRACKING = "argocd.argoproj.io/tracking-id"
RELEASE = """
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: cache, namespace: %s}
spec: {chart: {spec: {chart: ./charts/app, sourceRef: {kind: GitRepository, name: flux-system}}}}
"""


def app(name, cluster, path, **helm):
    spec = {
        "destination": {"name": cluster, "namespace": "shop"},
        "source": {"path": path, **({"helm": helm} if helm else {})},
    }
    return json.dumps(application(name, spec))


FILES = chart("charts/app") | {
    "argocd/web.yaml": app("storefront", "prod", "charts/app", releaseName="web"),
    "argocd/other.yaml": app("other", "dev", "charts/app"),
    "argocd/data.yaml": app("data", "prod", "data"),
    "data/db.yaml": "kind: Postgres\nmetadata: {name: orders}",
    "clusters/prod/a.yaml": RELEASE % "a",
    "clusters/prod/b.yaml": RELEASE % "b",
}


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ({"annotations": {TRACKING: "storefront:apps/Deployment:shop/x"}}, "web"),
        ({"annotations": {TRACKING: "team_storefront:apps/Deployment:shop/x"}}, "web"),
        ({"annotations": {TRACKING: "storefront:apps/Deployment:shop/copied"}}, None),
        ({"annotations": {TRACKING: "other:apps/Deployment:shop/x"}}, None),
        ({"labels": {"app.kubernetes.io/instance": "storefront"}}, "web"),
        ({"labels": {"app.kubernetes.io/instance": "web"}, "namespace": "elsewhere"}, None),
        ({"labels": {"helm.toolkit.fluxcd.io/name": "cache", "helm.toolkit.fluxcd.io/namespace": "b"}}, "b-cache"),
        ({"annotations": {"meta.helm.sh/release-name": "cache", "meta.helm.sh/release-namespace": "a"}}, "a-cache"),
        ({"owners": (Owner("Postgres", "orders"),)}, "data"),
        ({}, None),
    ],
)
def test_owner(tmp_path, marks, expected):
    live = Resource("Deployment", "x", **{"namespace": "shop"} | marks)
    assert repo(write(tmp_path, FILES)).checkout().owner("prod", live) == expected
