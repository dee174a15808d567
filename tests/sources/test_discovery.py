"""Charts, names and layers of values, from Argo CD, Flux and the config."""

import json
import random

import pytest

from bot.config.repo import ChartConfig
from bot.model.raw import walk
from bot.sources.install import ChartRef, ValuesFile
from bot.sources.yaml.values import read_values, with_value
from tests.sources.repos import OWN, chart, commit, real_programs, repo, write

BASE = {OWN: "own: 1\nlist: [{k: a}, {k: b}]", "common.yaml": "own: 0\ncommon: 1", **chart("charts/app")}
APPLICATION = f"""
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {{name: prod-web}}
spec:
  destination: {{name: prod, namespace: shop}}
  source:
    path: charts/app
    helm:
      releaseName: web
      valueFiles: [/common.yaml, ../../{OWN}]
      values: |
        inline: 1
      parameters:
        - {{name: 'list[1].k', value: 'true'}}
        - {{name: 'sel.a\\.b', value: '1', forceString: true}}
"""
FLUX = {
    "base/kustomization.yaml": "resources: [release.yaml]",
    "base/release.yaml": """
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata: {name: web}
        spec:
          targetNamespace: shop
          chart: {spec: {chart: app, version: 1.x, sourceRef: {kind: HelmRepository, name: charts}}}
          valuesFrom: [{kind: ConfigMap, name: values}, {kind: Secret, name: keys}]
          values:
            inline: 1
        """,
    "sources.yaml": "kind: HelmRepository\nmetadata: {name: charts}\nspec: {url: 'https://charts.example.com'}",
    "helm-overrides/prod/web/kustomization.yaml": """
        resources: [../../../base]
        generatorOptions: {disableNameSuffixHash: true}
        configMapGenerator: [{name: values, files: [values.yaml=custom-values.yaml]}]
        patches:
          - patch: |
              apiVersion: helm.toolkit.fluxcd.io/v2
              kind: HelmRelease
              metadata: {name: web}
              spec: {values: {inline: 2}}
        """,
    "helm-overrides/dev/web/custom-values.yaml": "own: dev",
    "helm-overrides/dev/web/kustomization.yaml": """
        resources: [../../../base]
        generatorOptions: {disableNameSuffixHash: true}
        configMapGenerator: [{name: values, files: [values.yaml=custom-values.yaml]}]
        """,
}


def install(root, files, **settings):
    return repo(write(root, BASE | files), **settings).checkout().found("prod", "web").install


def release(root, files, **settings):
    return repo(write(root, BASE | files), **settings).checkout().release("prod", "web", render=False)


def application_set(generator, file, name, go=False, namespace="shop"):
    source = {"path": "charts/app", "helm": {"valueFiles": [f"/{file}/custom-values.yaml"]}}
    template = {"metadata": {"name": name}, "spec": {"destination": {"namespace": namespace}, "source": source}}
    spec = {"goTemplate": go, "generators": [generator], "template": template}
    head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "all"}}
    return json.dumps({**head, "spec": spec})


def test_an_application_gives_names_and_ordered_layers(tmp_path):
    found = release(tmp_path, {"app.yaml": APPLICATION, "broken.yaml": "kind: Application\n["})
    assert (found.helm_name, found.namespace, found.deployer.title) == ("web", "shop", "Application/prod-web")
    assert [layer.file for layer in found.layers] == ["common.yaml", OWN, *["app.yaml"] * 3]
    assert found.merged == {"own": 1, "common": 1, "inline": 1, "list": [{"k": "a"}, {"k": True}], "sel": {"a.b": "1"}}
    assert (found.layers[2].lines["inline",], found.layers[4].lines["sel", "a.b"]) == (12, 15)


def test_without_helm_the_release_is_still_read(tmp_path):
    found = repo(write(tmp_path, BASE | {"app.yaml": APPLICATION})).checkout().release("prod", "web")
    assert (found.rendering, found.merged["own"]) == (None, 1)
    assert "helm is not installed" in found.not_rendered


def test_paths_start_at_the_git_root(tmp_path):
    application = APPLICATION.replace("charts/app", "ops/charts/app").replace("/common", "/ops/common")
    commit(tmp_path, {f"ops/{name}": text for name, text in (BASE | {"app.yaml": application}).items()})
    found = repo(tmp_path / "ops").checkout().release("prod", "web", render=False)
    assert (found.not_rendered, found.merged["common"]) == ("", 1)


def test_several_sources(tmp_path):
    helm = (
        f"{{valueFiles: [$v/{OWN}, $v/no.yaml], ignoreMissingValueFiles: true, values: 'a: 1', valuesObject: {{b: 1}}}}"
    )
    sources = (
        f"  sources:\n  - {{repoURL: r.example.com/c, chart: app, targetRevision: 1.2.3, helm: {helm}}}\n  - ref: v"
    )
    found = install(tmp_path, {"app.yaml": APPLICATION.partition("  source:")[0] + sources})
    assert found.chart == ChartRef(repo="oci://r.example.com/c", name="app", version="1.2.3")
    assert (found.helm_name, found.problem, found.layers[0]) == ("prod-web", "", ValuesFile(OWN))
    assert found.layers[1].data == {"b": 1}


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({}, "names its chart"),
        ({"app.yaml": APPLICATION, "common.yaml": "a: ["}, "common.yaml:1"),
        ({"app.yaml": APPLICATION.replace("/common", "/../../outside")}, "not in the repo"),
        ({"app.yaml": APPLICATION.replace("/common", "https://example.com/v")}, "outside the repo"),
        ({"app.yaml": APPLICATION.replace(f", ../../{OWN}", "")}, "does not list"),
        ({"app.yaml": APPLICATION.replace("charts/app", "charts/gone")}, "not in this repo"),
        ({"app.yaml": APPLICATION, "b.yaml": APPLICATION.replace("/common.yaml, ", "")}, "in different ways"),
    ],
)
def test_what_cannot_be_rendered_faithfully_says_why(tmp_path, files, why):
    found = release(tmp_path, files)
    assert why in found.not_rendered and OWN in [layer.file for layer in found.layers]


DIRECTORIES = {"git": {"directories": [{"path": "helm-overrides/*/*"}]}}
MATRIX = {
    "matrix": {"generators": [{"clusters": {}}, {"git": {"directories": [{"path": "helm-overrides/{{.name}}/*"}]}}]}
}
SETS = {
    "list": ({"list": {"elements": [{"c": "dev"}, {"c": "prod"}]}}, "helm-overrides/{{ c }}/web", "{{c}}-web", False),
    "directories": (DIRECTORIES, "{{path}}", "{{path[1]}}-{{path.basename}}", False),
    "directories, Go": (DIRECTORIES, "{{.path.path}}", "{{index .path.segments 1}}-{{.path.basename | lower}}", True),
    "files": ({"git": {"files": [{"path": "**/config.json"}]}}, "{{path}}", "{{app.name}}", False),
    "clusters": (
        {"clusters": {"values": {"app": "web"}}},
        "helm-overrides/{{name}}/web",
        "{{name}}-{{values.app}}",
        False,
    ),
    "matrix": (MATRIX, "{{ .path.path }}", '{{ printf "%s-%s" .name (.missing | default "web") }}', True),
}


@pytest.mark.lab
@pytest.mark.parametrize("case", SETS.values(), ids=SETS)
def test_application_sets(tmp_path, case):
    files = {"set.yaml": application_set(*case), "helm-overrides/prod/web/config.json": '{"app": {"name": "prod-web"}}'}
    found = install(tmp_path, files, **real_programs())
    assert (found.name, found.namespace, found.chart, found.problem) == ("prod-web", "shop", ChartRef("charts/app"), "")


@pytest.mark.lab
def test_a_cluster_label_is_known_only_from_its_secret(tmp_path):
    name = '{{ .metadata.labels.tier | default "none" }}'
    files = {"set.yaml": application_set({"clusters": {}}, "helm-overrides/{{.name}}/web", name, go=True)}
    assert "does not hold" in install(tmp_path, files, **real_programs()).problem
    secret = "kind: Secret\nmetadata: {name: prod, labels: {argocd.argoproj.io/secret-type: cluster, tier: gold}}"
    assert install(tmp_path, files | {"secret.yaml": secret}, **real_programs()).name == "gold"


@pytest.mark.lab
def test_flux_with_an_overlay_for_each_cluster(tmp_path):
    assert install(tmp_path, FLUX, **real_programs()).chart == ChartRef(
        repo="https://charts.example.com", name="app", version="1.x"
    )
    found = release(tmp_path, FLUX, **real_programs())
    assert (found.helm_name, found.namespace, found.unread) == ("shop-web", "shop", ("Secret keys",))
    assert (found.merged["own"], found.merged["inline"]) == (1, 2)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("chartRef: {kind: OCIRepository, name: s}", ChartRef(repo="oci://r.example.com", name="app", version="2.0.0")),
        ("chart: {spec: {chart: ./charts/app, sourceRef: {kind: GitRepository, name: s}}}", ChartRef("charts/app")),
    ],
)
def test_a_helm_release_as_the_values_file(tmp_path, source, expected):
    files = {
        OWN: f"apiVersion: v2\nkind: HelmRelease\nmetadata: {{name: web}}\nspec:\n  {source}\n  values:\n    a: 1",
        "s.yaml": "kind: OCIRepository\nmetadata: {name: s}\nspec: {url: 'oci://r.example.com/app', ref: {tag: 2.0.0}}",
    }
    assert install(tmp_path, files).chart == expected
    assert [(layer.data, layer.lines) for layer in release(tmp_path, files).layers] == [({"a": 1}, {("a",): 7})]


def test_a_wrapper_chart_comes_before_the_config(tmp_path):
    charts = (ChartConfig(releases="dev/*", path="no"), ChartConfig(releases="w*", path="charts/app"))
    assert install(tmp_path, {}, charts=charts).chart == ChartRef("charts/app")
    assert install(tmp_path, chart("helm-overrides/prod/web"), charts=charts).chart == ChartRef(
        "helm-overrides/prod/web"
    )


def test_locate(tmp_path):
    other = "helm-overrides/prod/db/custom-values.yaml"
    checkout = repo(write(tmp_path, BASE | {"app.yaml": APPLICATION, other: "[", "README.md": ""})).checkout()
    for path in (OWN, "./common.yaml", "app.yaml", "charts/app/Chart.yaml", "charts/app/templates/deleted.yaml"):
        assert checkout.locate(path) == [("prod", "web")]
    assert checkout.locate(other) == [("prod", "db")]
    assert checkout.locate("README.md") == checkout.locate("../x") == []


def test_a_manifest_of_any_shape_never_stops_a_release(tmp_path):
    rng, sets = random.Random(0), {f"{n}.yaml": application_set(*case) for n, case in enumerate(SETS.values())}
    for number, (name, text) in enumerate((FLUX | sets | {"app.yaml": APPLICATION}).items()):
        root = write(tmp_path / str(number), BASE | (FLUX if name in FLUX else {}) | {name: text})
        data, source = read_values(name, (root / name).read_bytes()).data, repo(root)
        for path, _ in walk(data):
            for odd in rng.sample([None, 7, "x", "{{", "../..", [], [None], [{}], {"a": [1]}], 3):
                write(root, {name: json.dumps(with_value(data, path, odd))})
                assert OWN in [layer.file for layer in source.checkout().release("prod", "web").layers]
