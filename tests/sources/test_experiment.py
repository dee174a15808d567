"""Lines and fixes found by experiment. Each diff is applied by git, and the repo is then read afresh."""

import json
import random
import shutil
from pathlib import Path

import pytest

from bot.model.fields import Field, FieldEdit
from bot.model.templates import value_at
from bot.sources.experiment import reach
from bot.sources.for_release import source_for
from tests.sources.repos import application, chart, git, placed, real_programs, repo, workload, write

pytestmark = pytest.mark.lab
LAYOUTS = Path(__file__).parents[1] / "cases/layouts"
POD = ("spec", "template", "spec")
TOLERATIONS = [{"key": "pool", "operator": "Equal", "value": "new", "effect": "NoSchedule"}]


class Subject:
    def __init__(self, root, cluster, name, title):
        self.root, self.cluster, self.name, self.title = root, cluster, name, title
        self.checkout = repo(root, **real_programs()).checkout()
        self.source = source_for(self.checkout, self.checkout.release(cluster, name))

    def field(self, *path):
        return Field(*self.title.split("/"), "", (*POD, *path))

    def line(self, *path):
        found = self.source.locate(self.field(*path))
        return found and f"{found.file}:{found.line}"

    def value(self, *path):
        return value_at(next(own for own in self.source.render() if own.title == self.title), (*POD, *path))

    def fix(self, path, value):
        """The files that were changed, and the other releases that this changes."""
        edits = self.source.patch([FieldEdit(self.field(*path), value)])
        others = reach.of_edits(self.checkout, self.checkout.found(self.cluster, self.name), edits)
        git(self.root, "apply", "--unidiff-zero", stdin=self.checkout.patch(edits).encode())
        assert Subject(self.root, self.cluster, self.name, self.title).value(*path) == value
        return [edit.file for edit in edits], [f"{other.cluster}/{other.name}" for other in others]


def layout(tmp_path, name, *subject):
    return Subject(shutil.copytree(LAYOUTS / name, tmp_path / "repo"), *subject)


def argo(tmp_path, files, **source):
    own = application("web", {"destination": {"name": "prod"}, "source": source})
    return Subject(
        write(tmp_path / "repo", files | {"app.yaml": json.dumps(own, indent=1)}), "prod", "web", "Deployment/web"
    )


@pytest.mark.parametrize(
    ("subject", "file"),
    [
        ("kustomize staging mailer Deployment/mailer", "apps/mailer/overlays/staging/kustomization.yaml"),
        ("kustomize prod-eu checkout Deployment/checkout", "apps/checkout/overlays/prod-eu/placement.yaml"),
        (
            "kustomize prod-eu search-api Deployment/eu-search-api",
            "apps/search-api/overlays/prod-eu/kustomization.yaml",
        ),
        ("kustomize prod-eu tools Deployment/log-viewer", "manifests/prod-eu/logging/viewers.yaml"),
        ("flux edge-fra image-proxy Deployment/image-proxy-web", "apps/edge-fra/kustomization.yaml"),
        ("flux edge-fra geo-lookup Deployment/geo-lookup-web", "apps/edge-fra/geo-lookup/values.yaml"),
        ("app-of-apps production router Deployment/router-worker", "charts/app-config/values-production.yaml"),
        ("layers prod-1 ledger Deployment/ledger", "values/cluster/prod-1/ledger.yaml"),
    ],
)
def test_a_fix_goes_in_the_narrowest_layer_and_changes_nobody_else(tmp_path, subject, file):
    assert layout(tmp_path, *subject.split()).fix(("tolerations",), TOLERATIONS) == ([file], [])


def test_a_shared_line_with_no_narrower_layer_names_those_that_it_changes(tmp_path):
    subject = layout(tmp_path, "appset", "gke-east", "ingest", "Deployment/ingest")
    changed = subject.fix(("containers", "main", "resources", "requests", "cpu"), "800m")
    assert changed == (["services/ingest/large.yaml"], ["gke-west/ingest"])


def test_a_line_that_a_later_layer_hides_feeds_nobody(tmp_path):
    subject = layout(tmp_path, "layers", "stage-1", "notifier", "Deployment/notifier")
    checkout, found = subject.checkout, subject.source.locate(subject.field("nodeSelector"))
    file = checkout.where(found.file, None), found.file
    assert [
        own.cluster for own in reach.of_line(checkout, checkout.found("stage-1", "notifier"), file, found.line)
    ] == ["prod-2"]


def test_a_value_that_a_template_builds_from_a_key_of_another_name(tmp_path):
    files = chart("app", a=workload("web", "nodeSelector: {pool: {{ .Values.team }}-pool}"))
    subject = argo(
        tmp_path, files | {"web.yaml": "owner: shop\nteam: shop\n"}, path="app", helm={"valueFiles": ["/web.yaml"]}
    )
    assert subject.line("nodeSelector", "pool") == "web.yaml:2"
    assert subject.fix(("nodeSelector",), {"pool": "store-pool"})[0] == ["web.yaml"]


def test_a_value_in_a_charts_template_is_shown_and_not_edited(tmp_path):
    subject = argo(tmp_path, chart("app", a=workload("web", "nodeSelector: {pool: fixed}")), path="app")
    assert subject.line("nodeSelector", "pool") == "app/templates/a.yaml:9"
    assert subject.source.patch([FieldEdit(subject.field("nodeSelector"), {"pool": "other"})]) is None


def test_values_as_text_inside_an_application(tmp_path):
    text = """
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata: {name: web}
        spec:
          destination: {name: prod}
          source:
            path: app
            helm:
              values: |
                cookie: hunter2
                nodeSelector:
                  pool: old
        """
    root = write(tmp_path, chart("app", a=workload("web", placed(".Values"))) | {"app.yaml": text})
    subject = Subject(root, "prod", "web", "Deployment/web")
    edits = subject.source.patch([FieldEdit(subject.field("tolerations"), TOLERATIONS)])
    assert subject.line("nodeSelector", "pool") == "app.yaml:12" and "hunter2" not in subject.checkout.patch(edits)
    assert subject.fix(("tolerations",), TOLERATIONS)[0] == ["app.yaml"]


def test_a_line_of_a_helmfile_template(tmp_path):
    files = chart("app", a=workload("web", placed(".Values"))) | {
        "helmfile.yaml": "releases: [{name: web, chart: ./app, kubeContext: prod, values: [web.yaml.gotmpl]}]",
        "web.yaml.gotmpl": "{{ if true }}\nnodeSelector:\n  pool: old\n{{ end }}\n",
    }
    subject = Subject(write(tmp_path, files), "prod", "web", "Deployment/web")
    assert subject.line("nodeSelector", "pool") == "web.yaml.gotmpl:3"
    assert subject.fix(("nodeSelector",), {"pool": "new"})[0] == ["web.yaml.gotmpl"]


def test_the_winning_line_among_equal_ones_in_random_overlays(tmp_path):
    rng = random.Random(0)
    for number in range(4):
        pod = workload("web", "nodeSelector: {pool: same}")
        files, winner, below = {"0/web.yaml": pod, "0/kustomization.yaml": "resources: [web.yaml]"}, "0/web.yaml", 0
        for layer in range(1, 4):
            patches = rng.choice([["used.yaml"], []])
            kustomization = {"resources": [f"../{below}"], "patches": [{"path": path} for path in patches]}
            files |= {f"{layer}/kustomization.yaml": json.dumps(kustomization), f"{layer}/used.yaml": pod}
            winner, below = f"{layer}/used.yaml" if patches else winner, layer
        subject = argo(tmp_path / str(number), files, path="3")
        assert subject.line("nodeSelector", "pool") == f"{winner}:9"
        assert subject.fix(("nodeSelector",), {"pool": "new"})[0] == [winner]


@pytest.mark.parametrize(
    ("defaults", "own", "template", "line"),
    [
        ("place: {group: old}", "a: 1", "nodeSelector: {pool: {{ .Values.place.group }}}", "app/values.yaml:1"),
        ("", "a: 1\nplaces: [{group: old}]", "nodeSelector: {pool: {{ (first .Values.places).group }}}", "web.yaml:2"),
        (
            "",
            "first: old\ngroup: old\nlast: old",
            '{{- if has .Values.group (list "old" "new") }}\nnodeSelector: {pool: {{ .Values.group }}}\n{{- end }}',
            "web.yaml:2",
        ),
    ],
    ids=["a default", "in a list", "tested first"],
)
def test_a_key_of_another_name_is_set_in_the_releases_own_file(tmp_path, defaults, own, template, line):
    files = chart("app", defaults, a=workload("web", template)) | {"web.yaml": own}
    subject = argo(tmp_path, files, path="app", helm={"valueFiles": ["/web.yaml"]})
    assert subject.line("nodeSelector", "pool") == line
    assert subject.fix(("nodeSelector",), {"pool": "new"})[0] == ["web.yaml"]


def test_a_chart_that_a_kustomization_inflates_as_a_generator(tmp_path):
    generator = "apiVersion: builtin\nkind: HelmChartInflationGenerator\nmetadata: {name: app}\nname: app\n"
    files = chart("web/charts/app", a=workload("web", placed(".Values"))) | {
        "web/kustomization.yaml": "generators: [chart.yaml]",
        "web/chart.yaml": f"{generator}valuesFile: values.yaml",
        "web/values.yaml": "nodeSelector:\n  pool: old",
    }
    subject = argo(tmp_path, files, path="web")
    assert subject.line("nodeSelector", "pool") == "web/values.yaml:2"
    assert subject.fix(("nodeSelector",), {"pool": "new"})[0] == ["web/values.yaml"]


def test_a_marker_that_renames_the_object_hides_no_other_line(tmp_path):
    pod = workload("old", "nodeSelector: {pool: old}", resources="{requests: {cpu: '10'}}")
    files = {
        "base/kustomization.yaml": "resources: [web.yaml]",
        "base/web.yaml": pod,
        "web/kustomization.yaml": """
            resources: [../base]
            patches:
              - target: {kind: Deployment}
                patch: |
                  - {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "20"}
                  - {op: replace, path: /metadata/name, value: web}
                  - {op: replace, path: /spec/template/spec/nodeSelector/pool, value: web}
            """,
    }
    subject = argo(tmp_path, files, path="web")
    assert subject.line("containers", "main", "resources", "requests", "cpu") == "web/kustomization.yaml:5"
    assert subject.line("nodeSelector", "pool") == "web/kustomization.yaml:7"
