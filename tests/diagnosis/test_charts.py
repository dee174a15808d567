"""The chain from values through a real render to the pods, on small charts shaped like public ones."""

import json
import os

import pytest
import yaml

from tests.diagnosis.test_devices import gpu_pool, release
from tests.diagnosis.world import on, spec_of, tolerate
from tests.lab.install import tool
from tests.scheduler.device_builders import asking
from tests.sources.repos import application, commit, git

pytestmark = pytest.mark.lab
MARKS = {"app.kubernetes.io/instance": "app"}


def workload(kind, name, values, only_if="true"):
    return f"""
apiVersion: {"batch/v1" if kind == "Job" else "apps/v1"}
kind: {kind}
metadata: {{name: {name}}}
spec:
  template:
    spec:
      containers: [{{name: main, image: "app:1", resources: {{{{ toJson ({values}.resources | default dict) }}}} }}]
      {{{{- if {only_if} }}}}
      nodeSelector: {{{{ toJson {values}.nodeSelector }}}}
      tolerations: {{{{ toJson {values}.tolerations }}}}
      {{{{- end }}}}
"""


EMPTY = {"nodeSelector": {}, "tolerations": [], "resources": {}}


def chart(folder, name, defaults, *templates):
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text(f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
    (folder / "values.yaml").write_text(yaml.safe_dump(defaults))
    (folder / "templates/all.yaml").write_text("---".join(templates))


@pytest.fixture
def charted(world, monkeypatch):
    monkeypatch.setenv("PATH", f"{tool('helm').parent}{os.pathsep}{os.environ['PATH']}")
    helm = {"releaseName": "app", "valueFiles": ["../helm-overrides/prod/app/custom-values.yaml"]}
    spec = {"destination": {"name": "prod", "namespace": "app"}, "source": {"path": "chart", "helm": helm}}
    (world.folder / "repo/app.yaml").write_text(yaml.safe_dump(application("app", spec)))
    world.pool("web")
    return world.folder / "repo/chart"


def second(world, kind, name, node):
    world.add(kind, name, "app", labels=MARKS, spec={"template": {"spec": spec_of({})}})
    world.pod(f"{name}-0", spec_of({}), node, owner=(kind, name), labels=MARKS)


def test_a_subchart_reads_its_keys_one_level_down(world, charted):
    chart(charted, "app", EMPTY, workload("Deployment", "app", ".Values"))
    chart(charted / "charts/redis", "redis", {"master": EMPTY}, workload("StatefulSet", "redis", ".Values.master"))
    world.pool("default", labels={}, fenced=False)
    world.release(on("web", redis={"nodeSelector": {"dedicated": "web"}, "tolerations": [tolerate("web")]}), ["web-0"])
    second(world, "StatefulSet", "redis", "default-0")
    answer = world.ask("wrong_node")
    assert [(c.code, c.workload, c.source.line) for c in answer.report.causes] == [
        ("selector-ignored", "StatefulSet/redis", 14)
    ]
    assert answer.changes == {
        "redis.master.nodeSelector": {"dedicated": "web"},
        "redis.master.tolerations": [tolerate("web")],
    }
    assert answer.verified


def test_a_key_in_the_wrong_case(world, charted):
    chart(charted, "app", EMPTY, workload("Deployment", "app", ".Values"))
    world.pool("default", labels={}, fenced=False)
    world.release({"nodeselector": {"dedicated": "web"}, "tolerations": [tolerate("web")]}, ["default-0"])
    answer = world.ask("wrong_node")
    assert (answer.codes, answer.changes, answer.verified) == (
        ["selector-ignored"],
        {"nodeSelector": {"dedicated": "web"}},
        True,
    )


def test_a_documented_key_under_a_false_condition_needs_the_chart_fixed(world, charted):
    chart(charted, "app", {"controller": EMPTY}, workload("Deployment", "app", ".Values.controller", ".Values.init"))
    world.pool("default", labels={}, fenced=False)
    world.release({"controller": on("web")}, ["default-0"], live=spec_of({"resources": on("web")["resources"]}))
    answer = world.ask("wrong_node")
    assert (answer.codes, answer.layer, answer.changes) == (["selector-ignored"], 2, {})
    assert "The chart needs the fix" in answer.step.summary


def test_a_hook_job_has_its_own_tolerations(world, charted):
    hook = workload("Job", "patch", ".Values.controller.patch")
    chart(
        charted,
        "app",
        {"controller": EMPTY | {"patch": dict(EMPTY)}},
        workload("Deployment", "app", ".Values.controller"),
        hook,
    )
    world.pool("other")
    world.values({"controller": on("web")})
    second(world, "Job", "patch", None)
    answer = world.ask()
    assert (answer.codes, answer.verified) == (["taint"], True)
    assert answer.changes == {"controller.patch.tolerations": [tolerate("web")]}


def test_a_fix_goes_to_the_layer_that_wins(world, charted):
    chart(charted, "app", EMPTY, workload("Deployment", "app", ".Values"))
    manifest = yaml.safe_load((world.folder / "repo/app.yaml").read_text())
    manifest["spec"]["source"]["helm"]["valuesObject"] = {"tolerations": [tolerate("gone")]}
    (world.folder / "repo/app.yaml").write_text(yaml.safe_dump(manifest))
    world.release(on("web"), live=spec_of(on("web") | {"tolerations": [tolerate("gone")]}))
    answer = world.ask()
    assert (answer.codes, answer.report.causes[0].source.file) == (["taint"], "app.yaml")
    assert {change.file for change in answer.step.changes} == {"app.yaml"}
    assert answer.verified


def test_a_label_named_like_a_secret_field_survives_redaction(world, charted):
    chart(charted, "app", EMPTY, workload("Deployment", "app", ".Values"))
    selector = {"dedicated": "batch", "lifecycle": "spot"}
    world.pool("batch", labels=selector)
    world.release(on("batch") | {"nodeSelector": selector | {"dedicated": "bacth"}})
    answer = world.ask()
    assert (answer.codes, answer.changes, answer.verified) == (["node-selector"], {"nodeSelector": selector}, True)


def test_a_release_that_was_never_synced(world, charted):
    chart(charted, "app", EMPTY, workload("Deployment", "app", ".Values"))
    world.values(on("web"))
    answer = world.ask()
    assert (answer.state, answer.codes) == ("not_created", ["not-synced"])


def test_the_guilty_line_has_its_commit_and_permalink(world, charted):
    chart(charted, "app", EMPTY, workload("Deployment", "app", ".Values"))
    world.release(on("web") | {"nodeSelector": {"dedicated": "Web"}})
    root = charted.parent
    guilty = commit(root, {})
    git(root, "commit", "--allow-empty", "-m", "Later")
    git(root, "remote", "add", "origin", "git@github.com:example/gitops.git")
    source = world.ask().report.causes[0].source
    assert (source.commit.sha, source.commit.subject) == (guilty, "Change the values")
    assert source.url == f"https://github.com/example/gitops/blob/{git(root, 'rev-parse', 'HEAD')}/{source.file}#L3"


def reading(selector, affinity="{}"):
    """A Deployment whose selector and affinity are these expressions."""
    placed = f"nodeSelector: {selector}\n      affinity: {affinity}"
    return workload("Deployment", "app", ".Values").replace("nodeSelector: {{ toJson .Values.nodeSelector }}", placed)


def test_a_selector_written_as_text_is_traced_to_its_line(world, charted):
    chart(charted, "app", EMPTY | {"nodeSelector": ""}, reading("{{ tpl .Values.nodeSelector . | nindent 8 }}"))
    values = on("web") | {"nodeSelector": "dedicated: Web"}
    world.release(values, live=spec_of(values | {"nodeSelector": {"dedicated": "Web"}}))
    answer = world.ask()
    assert (answer.report.causes[0].source.line, answer.changes) == (2, {"nodeSelector": "dedicated: web"})
    assert answer.verified


def test_a_global_selector_that_is_merged_in_is_traced_to_its_line(world, charted):
    merged = "{{ toJson (merge (deepCopy .Values.nodeSelector) .Values.global.nodeSelector) }}"
    chart(charted, "app", EMPTY | {"global": {"nodeSelector": {}}}, reading(merged))
    foreign = {"cloud.google.com/compute-class": "web-cc"}
    live = spec_of(on("web") | {"nodeSelector": {"dedicated": "web", **foreign}})
    world.release({"global": {"nodeSelector": foreign}} | on("web"), live=live)
    answer = world.ask()
    assert (answer.report.causes[0].source.line, answer.verified) == (4, False)


def test_an_affinity_preset_is_traced_to_its_line(world, charted):
    term = {"matchExpressions": [{"key": "dedicated", "operator": "In", "values": ["Web"]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    preset = json.dumps(affinity).replace('["Web"]', "{{ toJson .Values.nodeAffinityPreset.values }} ")
    chart(charted, "app", EMPTY, reading("{}", preset))
    values = {"nodeAffinityPreset": {"values": ["Web"]}, "tolerations": [tolerate("web")]}
    world.release(values, live=spec_of(values | {"affinity": affinity}))
    assert world.ask().report.causes[0].source.line == 4


@pytest.mark.parametrize(("agents", "verified"), [(".Values", False), (".Values.agent", True)])
def test_the_render_shows_whether_a_fix_reaches_a_daemonset(world, charted, agents, verified):
    templates = workload("Deployment", "app", ".Values"), workload("DaemonSet", "agent", agents)
    chart(charted, "app", EMPTY | {"agent": dict(EMPTY)}, *templates)
    world.pool("default", labels={}, fenced=False)
    world.release({}, ["default-0"])
    second(world, "DaemonSet", "agent", "default-1")
    answer = world.ask("wrong_node", pool="web")
    assert (answer.layer, answer.step.rendered, answer.verified) == (1, True, verified)


CLAIMING = "      resourceClaims: [{name: gpu, resourceClaimTemplateName: {{ .Values.claimTemplate }} }]\n"


def test_a_misspelt_claim_template_is_mended_and_verified(world, charted):
    chart(charted, "app", EMPTY, workload("Deployment", "app", ".Values") + CLAIMING)
    gpu_pool(world)
    values = on("gpu", claimTemplate="one-gpus")
    release(world, asking(), values, [None] * 2, template="one-gpus", made=False, status={"phase": "Pending"})
    answer = world.ask()
    assert (answer.codes, answer.changes, answer.verified) == (["device-claim"], {"claimTemplate": "one-gpu"}, True)


@pytest.mark.parametrize(("count", "verified"), [(1, True), (2, False), ("two", False)])
def test_a_claim_template_that_comes_with_the_sync_is_simulated(world, charted, count, verified):
    own = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": {"name": "own"}}
    template = "\n" + yaml.safe_dump(own | {"spec": {"spec": asking(count=count)}})
    chart(charted, "app", EMPTY, workload("Deployment", "app", ".Values") + CLAIMING, template)
    gpu_pool(world)
    values = on("gpu", claimTemplate="own", tolerations=[])
    release(world, asking(), values, template="own", made=False, status={"phase": "Pending"})
    answer = world.ask()
    assert ("taint" in answer.codes, answer.verified) == (True, verified)
