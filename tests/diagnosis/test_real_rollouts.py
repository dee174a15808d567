"""Rollouts that a real controller manager holds up, and what gets them going."""

import pytest

from tests.diagnosis.stage import staged
from tests.diagnosis.world import on
from tests.sources.repos import chart, write

pytestmark = pytest.mark.lab
LABELS = "{app.kubernetes.io/instance: {{ .Release.Name }} }"
POD = (
    'containers: [{name: main, image: "app:1"}], '
    "nodeSelector: {{ toJson .Values.nodeSelector }}, tolerations: {{ toJson .Values.tolerations }}"
)
STATEFUL_SET = f"""
apiVersion: apps/v1
kind: StatefulSet
metadata: {{name: search, labels: {LABELS} }}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  updateStrategy: {{rollingUpdate: {{partition: 2}} }}
  selector: {{matchLabels: {LABELS} }}
  template: {{metadata: {{labels: {LABELS} }}, spec: {{ {POD} }} }}
"""
CRON_JOB = f"""
apiVersion: batch/v1
kind: CronJob
metadata: {{name: report, labels: {LABELS} }}
spec:
  schedule: "0 3 1 1 *"
  concurrencyPolicy: Forbid
  jobTemplate: {{spec: {{template: {{spec: {{restartPolicy: Never, {POD} }} }} }} }}
"""


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("repo")) as stage:
        write(stage.repo, chart("charts/search", a=STATEFUL_SET) | chart("charts/nightly", a=CRON_JOB))
        yield stage


def untolerating(pool):
    return on(pool) | {"tolerations": []}


def test_the_strategy_allows_for_a_replica_that_is_unavailable_already(stage):
    stage.pool("reshape")
    stage.install("reshape", on("reshape", "3", replicaCount=2))
    stage.running("reshape", 2)
    stage.install("reshape", on("reshape", "1900m", replicaCount=3))
    answer = stage.diagnosed("reshape", ["rollout-deadlock"])
    assert (answer.changes["strategy.rollingUpdate.maxUnavailable"], answer.verified) == (2, True)
    stage.merge_the_fix("reshape")
    stage.sync("reshape")
    stage.running("reshape", 3)


def test_a_partition_keeps_a_fix_from_its_pods(stage):
    stage.pool("search")
    stage.install("search", untolerating("search"), "search")
    stage.until("search", lambda: stage.pods("search"), lambda pods: len(pods) == 3)
    answer = stage.diagnosed("search", ["taint"])
    assert not answer.verified and "`partition` keeps `search-0` and `search-1`" in answer.step.proof
    stage.install("search", on("search"), "search")
    assert "Lower the update strategy's `partition`" in stage.diagnosed("search", ["stale-revision"]).step.summary


def test_a_job_that_a_mended_cron_job_left_behind_is_stale(stage):
    stage.pool("nightly")
    stage.install("nightly", untolerating("nightly"), "nightly")
    stage.kubectl("nightly", "create", "job", "report-1", "--from=cronjob/report")
    stage.write("nightly", on("nightly"), "nightly")
    stage.diagnosed("nightly", ["not-synced"])
    stage.sync("nightly")
    assert "delete `Job/report-1`" in stage.diagnosed("nightly", ["stale-revision"]).step.summary


def test_a_fix_that_was_merged_into_a_paused_deployment_is_not_offered_again(stage):
    stage.pool("paused")
    stage.install("paused", untolerating("paused"))
    stage.diagnosed("paused", ["taint"])
    stage.kubectl("paused", "rollout", "pause", "deployment/paused")
    stage.install("paused", on("paused"))
    assert stage.diagnosed("paused", ["stale-revision"]).step.summary.startswith("Resume the rollout")
    stage.kubectl("paused", "rollout", "resume", "deployment/paused")
    stage.running("paused", 1)
