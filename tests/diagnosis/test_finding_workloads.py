"""Which workloads a question is about."""

import pytest

from tests.diagnosis.world import on, spec_of


def test_each_workload_of_a_release_fails_in_its_own_way(world):
    world.pool("search")
    world.release(on("search", "9"))
    marks = {"app.kubernetes.io/instance": "app"}
    world.pod("hook-x", spec_of({}), owner=("Job", "hook"), labels=marks)
    world.pod(
        "db-1",
        spec_of(on("search") | {"schedulerName": "nobody"}),
        owner=("Cluster", "db"),
        labels=marks,
        status={"phase": "Pending"},
    )
    found = {cause.workload: cause.code for cause in world.ask().report.causes}
    assert found == {"Deployment/app": "request-too-large", "Job/hook": "taint", "Cluster/db": "scheduler-missing"}


@pytest.mark.parametrize(
    "meta",
    [
        {"labels": {"release": "app"}},
        {"labels": {"argocd.argoproj.io/instance": "prod-app"}},
        {"annotations": {"meta.helm.sh/release-name": "app"}},
        {"annotations": {"argocd.argoproj.io/tracking-id": "argocd_app:apps/Deployment:elsewhere/web"}},
    ],
)
def test_workloads_are_found_by_old_and_new_marks_in_any_namespace(world, meta):
    world.pool("search")
    world.values(on("search", "9"))
    spec = spec_of(on("search", "9"))
    world.add("StatefulSet", "web", "elsewhere", spec={"replicas": 1, "template": {"spec": spec}}, **meta)
    world.pod("web-0", spec, None, "elsewhere", owner=("StatefulSet", "web"))
    answer = world.ask()
    assert (answer.codes, answer.report.namespace) == (["request-too-large"], "elsewhere")


def test_a_wrong_namespace_in_the_question_is_not_taken_for_a_missing_release(world):
    world.pool("search")
    world.release(on("search"), ["search-0"])
    answer = world.ask(namespace="default")
    assert answer.state == "healthy"
    assert "Nothing of this release is in `default`. It is in `app`." in answer.text


def test_a_pod_that_is_not_named_after_its_release_is_traced_by_its_labels(world):
    world.pool("search")
    world.values(on("search", "9"))
    world.pod("pg-1", spec_of(on("search", "9")), owner=("Cluster", "pg"), labels={"app.kubernetes.io/instance": "app"})
    answer = world.ask(release=None, pod="pg-1")
    assert (answer.report.release, answer.codes) == ("app", ["request-too-large"])
    assert answer.report.readings == ("Read `pg-1` as the release `app`.",)


def test_a_workload_without_values_gets_the_offer_of_a_cluster_only_diagnosis(world):
    world.pool("web")
    world.values(on("web"), "neighbour")
    world.add("StatefulSet", "adhoc", "x", spec={"template": {"spec": spec_of(on("web", "9"))}})
    world.pod("adhoc-0", spec_of(on("web", "9")), None, "x", owner=("StatefulSet", "adhoc"))
    offer = world.ask(release=None, typed_release="adhoc")
    assert (offer.state, offer.report.live_match) == ("not_found", "StatefulSet/adhoc")
    assert "no override file found for `adhoc` on `prod` — is it onboarded?" in offer.text
    assert world.ask(release=None, typed_release="adhoc", cluster_only=True).codes == ["request-too-large"]


def test_a_cron_job_between_runs_is_not_missing(world):
    world.values(on("web"))
    world.add("CronJob", "app", "app", labels={"app.kubernetes.io/instance": "app"}, spec={})["apiVersion"] = "batch/v1"
    assert world.ask().state == "healthy"


def test_an_aborted_rollout_is_mentioned(world):
    world.pool("web")
    world.release(on("web"), ["web-0"], kind="Rollout")
    world.controller["status"] = {"abort": True, "message": "RolloutAborted: timed out"}
    assert "was aborted" in world.ask().report.headline.why


def test_a_healthy_operator_is_no_all_clear_for_what_it_runs(world):
    world.pool("web")
    world.release(on("web"), ["web-0"], name="redis-operator")
    assert world.ask(release=None, typed_release="redis", cluster_only=True).state == "not_found"
