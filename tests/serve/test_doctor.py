import json
import shutil
import socket

from tests.cluster.fake_api import FakeApi, write_kubeconfig
from tests.scheduler.builders import node, pod
from tests.serve import recorded
from tests.serve.process import Bot
from tests.serve.recorded import CENTRAL, FIRST, SUPPLY


async def doctor(tmp_path, config, variables, *flags):
    bot = Bot(tmp_path, config, variables)
    return await (await bot.spawn("doctor", *flags)).wait(), bot.log.read_text()


async def test_a_sound_set_up_passes_and_nothing_is_written(slack, tmp_path):
    status, output = await doctor(tmp_path, recorded.config(), slack.environment("socket"))
    assert status == 0, output
    for name in ("slack scopes", "slack app token", "repo", "database", f"cluster {SUPPLY}", f"owner {FIRST}"):
        assert f"ok    {name}:" in output
    assert not slack.posts and not slack.sockets and not (tmp_path / "whypending.db").exists()


async def test_each_fault_has_a_remedy(slack, tmp_path):
    config = recorded.config(slack={"channels": {"C0OPS": {"default_cluster": "mars"}}})
    config["clusters"][SUPPLY]["owners"] = ["U0GONE"]
    config["clusters"][CENTRAL] = {"context": "absent"}
    slack.scopes.remove("files:write")
    variables = slack.environment("http")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        variables["WHYPENDING_DATABASE_URL"] = f"postgresql://bot:hunter2@127.0.0.1:{closed.getsockname()[1]}/bot"
        status, output = await doctor(tmp_path, config, variables, "--format", "json")
    failed = {check["name"]: check for check in json.loads(output)["checks"] if check["status"] == "fail"}
    assert status == 1
    expected = {
        "database",
        "slack scopes",
        "owner U0GONE",
        f"cluster {CENTRAL}",
        "slack.channels.C0OPS.default_cluster",
    }
    assert set(failed) == expected
    assert all(check["remedy"] for check in failed.values())
    assert "files:write" in failed["slack scopes"]["detail"] and "hunter2" not in output


async def test_what_would_fail_only_at_the_first_question_is_found(slack, tmp_path):
    (tmp_path / "ours/wording").mkdir(parents=True)
    (tmp_path / "ours/wording/steps.j2").write_text("\n{% block change %}")
    escalation = {"fallback": ["U0GONE"], "codeowners": {"@example/gone": "S0GONE"}}
    config = recorded.config(report={"templates": "ours"}, escalation=escalation)
    config["repo"]["helm"] = "true"
    _, output = await doctor(tmp_path, config, slack.environment("http"), "--format", "json")
    failed = {check["name"]: check["detail"] for check in json.loads(output)["checks"] if check["status"] == "fail"}
    assert set(failed) == {"templates", "helm", "owner U0GONE", "owner S0GONE"}
    assert "steps.j2:2: the template is broken" in failed["templates"]


async def test_a_bad_repo_hides_no_other_fault_and_shows_no_password(slack, tmp_path):
    config = recorded.config(repo={"path": "https://bot:hunter2@git.example/gitops"})
    config["clusters"][CENTRAL] = {"context": "absent", "owners": ["U0GONE"]}
    _, output = await doctor(tmp_path, config, slack.environment("http"), "--format", "json")
    failed = {check["name"] for check in json.loads(output)["checks"] if check["status"] == "fail"}
    assert (failed, "hunter2" in output) == ({"repo", f"cluster {CENTRAL}", "owner U0GONE"}, False)


async def test_a_cluster_that_the_repo_does_not_know_fails_and_missing_programs_are_named(slack, tmp_path):
    config = recorded.config()
    config["clusters"]["k8s-central-prod-ase1"] = config["clusters"].pop(CENTRAL)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    variables = slack.environment("http") | {"PATH": str(tmp_path / "bin")}
    status, output = await doctor(tmp_path, config, variables, "--format", "json")
    checks = {check["name"]: check for check in json.loads(output)["checks"]}
    failed = [name for name, check in checks.items() if check["status"] == "fail"]
    assert (status, failed) == (1, ["clusters.k8s-central-prod-ase1"])
    assert f"are {CENTRAL}," in checks[failed[0]]["remedy"]
    assert [checks[name]["detail"] for name in ("helm", "kustomize")] == [
        "helm was not found",
        "kustomize was not found",
    ]


async def test_a_test_page_reaches_each_owner_and_pagerduty(slack, tmp_path):
    config = recorded.config(escalation={"pagerduty_url": f"{slack.url}/v2/enqueue"})
    variables = slack.environment("http") | {"PAGERDUTY_ROUTING_KEY": "R" * 32}
    status, output = await doctor(tmp_path, config, variables, "--test-page")
    assert status == 0, output
    assert len({post.channel for post in slack.said()}) == 2
    trigger, resolve = slack.pagerduty
    assert (trigger["payload"]["severity"], resolve["event_action"]) == ("info", "resolve")
    assert trigger["dedup_key"] == resolve["dedup_key"]


async def test_with_nothing_but_a_kubeconfig_doctor_ask_and_serve_work(slack, tmp_path):
    async with FakeApi() as api:
        api.add(node("a", "a"), pod("stuck-0", nodeSelector={"disk": "ssd"}))
        kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", api.url, "gke_acme_us-east1_retail", "lab")
        variables = slack.environment("socket") | {"WHYPENDING_CONFIG": ""}
        status, output = await doctor(tmp_path, {}, variables, "--kubeconfig", kubeconfig)
        assert (status, "ok    cluster retail:" in output, "ok    cluster lab:" in output) == (0, True, True), output

        asking = Bot(tmp_path, {}, variables | {"KUBECONFIG": kubeconfig})
        await (await asking.spawn("ask", "what is pending?")).wait()
        assert "stuck-0" in asking.log.read_text()

        serving = Bot(tmp_path, {}, variables)
        try:
            await serving.spawn("serve", "--kubeconfig", kubeconfig)
            await slack.reply_with("stuck-0", await slack.say("what is pending on retail?"))
        finally:
            await serving.kill()
