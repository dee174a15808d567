"""Rendering and learnt keys, with real helm, on small charts that have the shapes of public ones."""

import functools
import http.server
import json
import subprocess
import threading

import pytest

from bot.config.repo import ChartConfig
from bot.errors import InputError
from bot.model.raw import dig, dotted
from bot.model.release import FileEdit
from bot.sources.helm.program import BusyError, Helm
from tests.lab.install import tool
from tests.sources.repos import OWN, application, chart, commit, placed, repo, workload, write

pytestmark = pytest.mark.lab
APP = "charts/app"
PLAIN = workload("web", placed(".Values"))


@pytest.fixture
def checkout(tmp_path):
    def make(files, own="", **settings):
        settings = {"helm": str(tool("helm")), "charts": (ChartConfig(path=APP),), **settings}
        return repo(write(tmp_path / "repo", {OWN: own, **files}), **settings).checkout()

    return make


@pytest.fixture
def renders(monkeypatch):
    calls, real = [], Helm.template
    monkeypatch.setattr(Helm, "template", lambda *arguments: calls.append(arguments) or real(*arguments))
    return calls


def keys(checkout, field="nodeSelector"):
    release = checkout.release("prod", "web")
    assert release.rendering, release.not_rendered
    return {w.manifest.name: dotted(w.keys.get(field, ())) for w in release.rendering.workloads}


def selector(rendering):
    return dig(rendering.workloads[0].manifest.spec, "template", "spec", "nodeSelector")


def test_nested_keys_and_a_hook_in_two_renders(checkout, renders):
    controller = workload("web", placed(".Values.controller"), resources="{{ toJson .Values.controller.resources }}")
    hook = workload('patch\n  annotations: {"helm.sh/hook": pre-install}', placed(".Values.controller.patch"), "Job")
    found = checkout(chart(APP, "controller:\n  patch: {image: x}", a=controller, b=hook), "nodeSelector: {pool: a}")
    assert keys(found) == {"web": "controller.nodeSelector", "patch": "controller.patch.nodeSelector"}
    assert keys(found, "resources/main") == {"web": "controller.resources", "patch": ""}
    assert len(renders) == 2


@pytest.mark.parametrize(
    ("pod", "defaults", "expected"),
    [
        ("{{- $c := .Values.app }}\n" + placed("$c"), "app: {image: x}", "app.nodeSelector"),
        ("nodeSelector: {{ toJson .Values.placement }}", "placement: {}", "placement"),
        ("{{- with .Values.pool }}\nnodeSelector: {{ toJson . }}\n{{- end }}", "", "pool"),
        ("nodeSelector: {{ tpl .Values.nodeSelector . }}", "nodeSelector: ''", "nodeSelector"),
        (placed("(first .Values.groups)"), "groups: [{nodeSelector: {}}]", "groups.0.nodeSelector"),
        ("{{- if .Values.init }}\n" + placed(".Values") + "\n{{- end }}", "nodeSelector: {}", ""),
    ],
    ids=["variable", "other name", "with", "string", "list", "false conditional"],
)
def test_shapes(checkout, pod, defaults, expected):
    assert keys(checkout(chart(APP, defaults, a=workload("web", pod)))) == {"web": expected}


def test_a_key_let_through_only_by_another_marker_is_absent(checkout):
    pod = "{{- if .Values.nodeSelector }}\n" + placed(".Values") + "\n{{- end }}"
    assert keys(checkout(chart(APP, a=workload("web", pod)), "tolerations: [{key: a}]"), "tolerations") == {"web": ""}


@pytest.mark.parametrize(
    ("expression", "own", "expected"),
    [
        (".Values.nodeSelector | default .Values.global.nodeSelector", "", "nodeSelector"),
        (
            ".Values.nodeSelector | default .Values.global.nodeSelector",
            "global: {nodeSelector: {a: b}}",
            "global.nodeSelector",
        ),
        (".Values.global.nodeSelector | default .Values.nodeSelector", "", "nodeSelector"),
        (".Values.global.nodeSelector", "nodeSelector: {a: b}", "global.nodeSelector"),
    ],
)
def test_global_fallbacks(checkout, expression, own, expected):
    template = workload("web", f"nodeSelector: {{{{ toJson ({expression}) }}}}")
    assert keys(checkout(chart(APP, "global: {}\nnodeSelector: {}", a=template), own)) == {"web": expected}


def test_aliased_subcharts_and_their_defaults(checkout):
    uses = "".join(f"- {{name: db, version: 1.0.0, repository: 'file://../db', alias: {a}}}\n" for a in ("one", "two"))
    template = workload("{{ .Chart.Name }}", placed(".Values.master"))
    files = chart(APP, more=f"dependencies:\n{uses}") | chart(
        "charts/db", "master:\n  nodeSelector:\n    os: x", a=template
    )
    found = checkout(files)
    assert keys(found) == {"one": "one.master.nodeSelector", "two": "two.master.nodeSelector"}
    defaults = found.release("prod", "web").rendering.defaults[0]
    assert (defaults.file, defaults.lines["one", "master", "nodeSelector", "os"]) == ("charts/db/values.yaml", 3)
    assert found.locate("charts/db/values.yaml") == [("prod", "web")]


def test_an_operators_resource_and_a_claim(checkout):
    head = "apiVersion: x/v1\nkind: Prometheus\nmetadata: {name: p}\nspec:\n  replicas: 1\n"
    custom = head + "{{- with .Values.spec.nodeSelector }}\n  nodeSelector: {{ toJson . }}\n{{- end }}"
    claims = "volumeClaimTemplates: [{spec: {storageClassName: {{ toJson .Values.disk.storageClass }} }}]"
    found = checkout(chart(APP, "spec: {}\ndisk: {}", a=custom, b=workload("db", "", "StatefulSet", spec=claims)))
    assert keys(found) == {"p": "spec.nodeSelector", "db": ""}
    assert keys(found, "storageClass")["db"] == "disk.storageClass"


def test_no_key_is_guessed_inside_annotations(checkout, renders):
    service = "kind: Service\nmetadata:\n  name: s\n  annotations: {{ toJson .Values.annotations }}"
    pod = workload("web", "{{- $v := .Values }}\n" + placed("$v"))
    assert keys(checkout(chart(APP, "annotations: {a: b}", a=pod, s=service))) == {"web": "nodeSelector"}
    assert len(renders) == 2


def test_an_application_may_skip_the_schema(checkout):
    source = {"path": APP, "helm": {"valueFiles": [f"/{OWN}"], "skipSchemaValidation": True}}
    files = {"app.yaml": json.dumps(application("web", {"source": source}))}
    files |= chart(APP, a=PLAIN) | {f"{APP}/values.schema.json": '{"additionalProperties": false}'}
    assert checkout(files, "typo: 1").release("prod", "web").rendering.schema_error == ""


def test_equal_defaults_of_two_components_cost_no_third_render(checkout, renders):
    pod = 'nodeSelector: {{ .Values.a.nodeSelector | default (dict "os" "x") | toJson }}'
    found = checkout(chart(APP, "a: {}\nb: {nodeSelector: {os: x}}", a=workload("web", pod)))
    assert keys(found) == {"web": "a.nodeSelector"} and len(renders) == 2


def test_a_random_name(checkout):
    found = keys(checkout(chart(APP, a=workload("j{{ randAlpha 8 | lower }}", placed(".Values"), "Job"))))
    assert list(found.values()) == ["nodeSelector"]


def test_a_marker_that_breaks_a_template_costs_only_its_own_key(checkout):
    guard = '{{ if .Values.priorityClassName }}{{ fail "removed" }}{{ end }}'
    found = checkout(chart(APP, a=PLAIN, guard=guard))
    assert keys(found) == {"web": "nodeSelector"} and found.release("prod", "web").rendering.probed


def test_a_schema_neither_blocks_the_probe_nor_passes_a_bad_fix(checkout):
    schema = {"additionalProperties": False, "properties": {"nodeSelector": {"maxProperties": 0}}}
    files = chart(APP, a=PLAIN) | {f"{APP}/values.schema.json": json.dumps(schema)}
    found = checkout(files)
    assert keys(found) == {"web": "nodeSelector"}
    with pytest.raises(InputError, match="schema"):
        found.render(found.release("prod", "web"), [FileEdit(OWN, ("typo",), 1)])
    assert "typo" in checkout(files, "typo: 1").release("prod", "web").rendering.schema_error


def test_changes_render_once_and_null_removes_a_default(checkout, renders):
    found = checkout(chart(APP, "nodeSelector: {os: x}", a=PLAIN), "nodeSelector: {pool: a}")
    release, fix = found.release("prod", "web"), [FileEdit(OWN, ("nodeSelector",), {"os": None, "pool": "b"})]
    assert selector(release.rendering) == {"os": "x", "pool": "a"}
    assert selector(found.render(release, fix)) == selector(found.render(release, fix)) == {"pool": "b"}
    assert len(renders) == 3
    in_chart = FileEdit(f"{APP}/values.yaml", ("nodeSelector",), {})
    assert selector(found.render(release, [in_chart])) == {"pool": "a"}


def test_a_wrappers_own_values_can_lose_a_key(checkout):
    files = chart("prod/web", "app: {nodeSelector: {old: a}}") | chart("prod/web/charts/app", a=PLAIN)
    found = checkout(files, values="{cluster}/{release}/values.yaml")
    change = FileEdit("prod/web/values.yaml", ("app", "nodeSelector"), {"new": "a"})
    assert keys(found) == {"web": "app.nodeSelector"}
    assert selector(found.render(found.release("prod", "web"), [change])) == {"new": "a"}


def test_the_clusters_version_reaches_the_chart_and_its_fixes(checkout):
    found = checkout(chart(APP, a=workload("web", "nodeSelector: {v: {{ .Capabilities.KubeVersion.Minor }} }")))
    release = found.release("prod", "web", kube_version="v1.23.6-gke.1")
    assert selector(release.rendering) == selector(found.render(release, [FileEdit(OWN, ("a",), 1)])) == {"v": 23}


def test_secrets_reach_neither_the_rendering_nor_an_error(checkout):
    secret = "kind: Secret\nmetadata:\n  name: s\nstringData: {k: {{ .Values.password }} }"
    rendering = checkout(chart(APP, a=PLAIN, s=secret), "password: hunter2").release("prod", "web").rendering
    assert [other.title for other in rendering.others] == ["Secret/s"] and "hunter2" not in repr(rendering)
    broken = checkout(chart(APP, s='{{ fail (print "bad " .Values.password) }}'), "password: hunter2")
    assert "bad [redacted]" in broken.release("prod", "web").not_rendered


def test_encrypted_scheduling_values_are_not_guessed(checkout):
    found = checkout(chart(APP, a=PLAIN), "nodeSelector:\n  pool: ENC[AES256_GCM,data:x]\nsops: {mac: x}")
    assert "encrypted" in found.release("prod", "web").not_rendered


def test_a_chart_cannot_read_outside_the_repo(checkout, tmp_path):
    template = workload("web", 'nodeSelector: {a: "{{ .Files.Get "out" }}", b: "{{ .Files.Get "in" }}"}')
    root = write(tmp_path / "repo", {OWN: "", "note": "inside", **chart(APP, a=template)})
    write(tmp_path, {"private": "outside"})
    (root / APP / "out").symlink_to(tmp_path / "private")
    (root / APP / "in").symlink_to("../../note")
    assert selector(checkout({}).release("prod", "web").rendering) == {"a": "", "b": "inside"}
    commit(root, {})
    assert selector(checkout({}).release("prod", "web").rendering) == {"a": "", "b": "inside"}


def test_a_chart_that_never_ends(checkout):
    endless = "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}"
    found = checkout(chart(APP, a=endless), helm_timeout_seconds=0.5)
    assert "took longer" in found.release("prod", "web").not_rendered


@pytest.fixture
def chart_repo(tmp_path):
    folder, requests = write(tmp_path / "served", chart("app", "nodeSelector: {os: x}", a=PLAIN)), []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        for command in (["package", "app"], ["repo", "index", "."]):
            subprocess.run([tool("helm"), *command], cwd=folder, check=True, capture_output=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_a_remote_chart_is_pulled_once(checkout, chart_repo):
    url, requests = chart_repo
    direct = checkout({}, charts=(ChartConfig(repo=url, name="app", version="1.0.0"),))
    assert keys(direct) == {"web": "nodeSelector"}
    assert direct.release("prod", "web").rendering.defaults[0].file == "chart:app/values.yaml"
    uses = f"dependencies: [{{name: app, version: 1.0.0, repository: '{url}'}}]"
    assert keys(checkout(chart("helm-overrides/prod/web", more=uses))) == {"web": "app.nodeSelector"}
    assert requests == ["/index.yaml", "/app-1.0.0.tgz"]


def test_a_failed_pull_is_remembered_and_redacted(checkout, chart_repo):
    url, requests = chart_repo
    found = checkout({}, charts=(ChartConfig(repo=url.replace("//", "//bot:hunter2@"), name="gone"),))
    reasons = [found.release("prod", "web").not_rendered for _ in range(2)]
    assert all("cannot pull" in reason and "hunter2" not in reason for reason in reasons)
    assert len(requests) == 1


def test_a_values_file_inside_a_remote_chart_outlives_a_failed_pull(checkout, chart_repo, tmp_path, monkeypatch):
    source = {"repoURL": chart_repo[0], "chart": "app", "helm": {"valueFiles": ["values.yaml", f"$repo/{OWN}"]}}
    found = checkout({"app.yaml": json.dumps(application("web", {"sources": [source, {"ref": "repo"}]}))})
    monkeypatch.setattr("bot.sources.cache.FAILURE_SECONDS", 0)
    index = (tmp_path / "served/index.yaml").rename(tmp_path / "index.yaml")
    assert "cannot pull" in found.release("prod", "web").not_rendered
    index.rename(tmp_path / "served/index.yaml")
    assert [layer.file for layer in found.release("prod", "web").layers] == ["chart:app/values.yaml", OWN]


def test_a_probe_that_found_helm_busy_is_not_remembered(checkout, monkeypatch):
    real = Helm.template

    def busy_for_markers(helm, path, target, values):
        if "wpmark" in str(values):
            raise BusyError("helm is busy")
        return real(helm, path, target, values)

    found = checkout(chart(APP, a=PLAIN))
    monkeypatch.setattr("bot.sources.cache.FAILURE_SECONDS", 0)
    monkeypatch.setattr(Helm, "template", busy_for_markers)
    assert found.release("prod", "web").not_rendered == "helm is busy"
    monkeypatch.setattr(Helm, "template", real)
    assert keys(found) == {"web": "nodeSelector"}
