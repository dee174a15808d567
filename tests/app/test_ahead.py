import asyncio
import json
from functools import partial

import pytest
from click.testing import CliRunner

from bot.answers.ahead import outage, outlook
from bot.app.engine import Engine
from bot.cli.main import main
from bot.model.ahead import Ahead
from bot.model.podspec import REQUIRED
from bot.model.question import Question
from tests.diagnosis.world import ZONE, on, spec_of
from tests.serve.recorded import CASES, SUPPLY

SELECTOR = {"matchLabels": {"app.kubernetes.io/instance": "app"}}


@pytest.fixture(params=["settled", "in bulk"])
def world(world, request, monkeypatch):
    if request.param == "in bulk":
        monkeypatch.setattr(outage, "MOST_SETTLED", 0)
    world.kinds.append("PodDisruptionBudget")
    world.pool("work", "abc")
    return world


def look(world, kind, *places, release=None, **more):
    async def run():
        async with Engine(world.config()) as engine:
            question = Question("pending" if release else "cluster", release, "prod")
            return await engine.study(question, partial(outlook.answer, ahead=Ahead(kind, places, **more)))

    return asyncio.run(run())


def budget(world, name="budget", **spec):
    world.add("PodDisruptionBudget", name, "app", spec={"selector": SELECTOR, **spec})["apiVersion"] = "policy/v1"


def stranded(found):
    return {one.workload: one.pods for played in found.outages for one in played.stranded}


def test_a_drain_moves_what_fits_and_strands_the_rest(world):
    world.release(on("work", "2"), ["work-0", "work-0", "work-1", "work-2"])
    assert (look(world, "drain", "work-0").ok, stranded(look(world, "drain", "work-0"))) == (True, {})
    found = look(world, "drain", "work-0", "work-1")
    assert (found.ok, stranded(found)) == (False, {"Deployment/app": 2})
    assert "would have 2 of 4 running" in found.lines[1] and "too little `cpu`" in found.lines[1]
    assert "No other node matches" in look(world, "drain", "work").lines[1]


def test_a_pod_without_a_controller_is_lost_and_a_daemons_is_not_moved(world):
    world.pod("alone", spec_of(on("work")), "work-0")
    world.pod("agent", spec_of(on("work")), "work-0", owner=("DaemonSet", "agent"))
    found = look(world, "drain", "work-0")
    assert (stranded(found), found.outages[0].pods) == ({"Pod/alone": 1}, 1)


@pytest.mark.parametrize(
    ("spec", "places", "why"),
    [
        ({"maxUnavailable": 1}, ["work-0"], None),  # two evictions, one after the other
        ({"minAvailable": "100%"}, ["work-0"], "none_allowed"),
        ({"maxUnavailable": 1}, ["work-0", "work-1"], "no_replacement"),
        ({"minAvailable": 2}, ["work-0", "work-1"], None),
    ],
)
def test_budgets(world, spec, places, why):
    world.release(on("work", "2"), ["work-0", "work-0", "work-1", "work-2"])
    budget(world, **spec)
    assert [held.why for held in look(world, "drain", *places).outages[0].budgets] == [why] * bool(why)


def test_two_budgets_for_one_pod_block_its_eviction(world):
    world.release(on("work"), ["work-0", "work-1"])
    for name in ("one", "two"):
        budget(world, name, maxUnavailable=2)
    found = look(world, "drain", "work-0")
    assert found.ok is False and {held.why for held in found.outages[0].budgets} == {"overlap"}


def test_a_drain_is_not_called_safe_when_budgets_are_unread(world):
    world.kinds.remove("PodDisruptionBudget")
    assert look(world, "drain", "work-0").ok is None


def test_a_lost_zone_still_counts_for_a_spread_rule(world):
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": SELECTOR}
    world.release(on("work", topologySpreadConstraints=[rule]), ["work-0", "work-1", "work-2"])
    budget(world, maxUnavailable=0)
    found = look(world, "lose", "b")
    assert stranded(found) == {"Deployment/app": 1} and found.outages[0].budgets[0].why == "exceeded"
    assert [played.place for played in look(world, "lose", each="zone").outages] == ["a", "b", "c"]


def test_a_pod_stays_with_its_zonal_disk(world):
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]}]
    bound = {
        "claimRef": {"namespace": "app", "name": "data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
    }
    world.add("PersistentVolume", "disk", spec=bound, status={"phase": "Bound"})
    done = {"pv.kubernetes.io/bind-completed": "yes"}
    world.add(
        "PersistentVolumeClaim", "data", "app", annotations=done, spec={"volumeName": "disk"}, status={"phase": "Bound"}
    )
    world.release(on("work", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]), ["work-1"])
    found = look(world, "lose", "b")
    assert stranded(found) == {"Deployment/app": 1} and "the volume of `data` needs" in found.lines[1]


def test_a_neighbours_anti_affinity_keeps_a_moved_pod_away(world):
    apart = {"podAntiAffinity": {REQUIRED: [{"topologyKey": ZONE, "labelSelector": SELECTOR, "namespaces": ["app"]}]}}
    world.release(on("work", affinity=apart), ["work-1", "work-2"], name="shy")
    world.release(on("work"), ["work-0"])
    found = look(world, "drain", "work-0")
    assert stranded(found) == {"Deployment/app": 1} and "another pod's anti-affinity" in found.lines[1]


def test_replicas_and_what_limits_them(world):
    world.release(on("work", "1500m"), ["work-0", "work-1"])
    (found,) = look(world, "replicas", release="app").replicas
    assert (found.more, found.at_least) == (4, False) and "too little `cpu`" in found.limit
    assert [look(world, "replicas", release="app", more=more).ok for more in (4, 5)] == [True, False]
    hard = {"hard": {"requests.cpu": "5"}}
    world.add("ResourceQuota", "team", "app", spec=hard, status=hard | {"used": {"requests.cpu": "3"}})
    (found,) = look(world, "replicas", release="app").replicas
    assert found.more == 1 and "exceeded quota: team" in found.limit


def test_room_counts_only_nodes_that_take_pods(world):
    world.release(on("work", "1"), ["work-0"])
    world.items[3]["spec"]["unschedulable"] = True
    (pool,) = look(world, "room").pools
    assert (pool.nodes, pool.usable, pool.free["cpu"], pool.largest["cpu"]) == (3, 2, 7000, 4000)
    assert look(world, "room", "work", requests={"cpu": "4"}).pools[0].fitting == 1
    found = look(world, "room", "work", requests={"cpu": "6"})
    assert found.ok is False and "only across several nodes" in found.lines[0]


def test_a_place_is_never_guessed(world):
    found = look(world, "drain", "wrok")
    assert found.ok is None and "The nearest: `work`" in found.lines[0]


@pytest.mark.parametrize(
    ("arguments", "status", "key"),
    [
        ("drain work-2", 0, "outages"),
        ("drain work", 1, "outages"),
        ("drain nowhere", 2, "lines"),
        ("lose --each zone", 0, "outages"),
        ("replicas app --more 4", 0, "replicas"),
        ("replicas app --more 5", 1, "replicas"),
        ("room --cpu 5", 1, "pools"),
        ("fleet", 0, "clear"),
    ],
)
def test_the_commands(world, arguments, status, key):
    world.release(on("work", "1500m"), ["work-0", "work-1"])
    snapshot = world.config().clusters["prod"].snapshot
    done = CliRunner().invoke(main, [*arguments.split(), "--snapshot", snapshot, "--format", "json"])
    assert done.exit_code == status and json.loads(done.stdout)[key], done.output


def test_one_snapshot_is_not_the_whole_fleet(tmp_path):
    snapshot, flags = CASES / f"{SUPPLY}.json.gz", ["fleet", "--repo", str(CASES / "repo"), "--snapshot"]
    assert "are stuck, on 1 cluster." in CliRunner().invoke(main, [*flags, str(snapshot)]).stdout
    (tmp_path / "state.json.gz").symlink_to(snapshot)
    done = CliRunner().invoke(main, [*flags, str(tmp_path / "state.json.gz")])
    assert done.exit_code == 2 and "state.json.gz is one cluster" in done.output


def test_ask_looks_ahead_too(world):
    world.release(on("work", "1500m"), ["work-0", "work-1"])
    config = world.config()
    flags = ["--repo", config.repo.path, "--snapshot", config.clusters["prod"].snapshot]
    assert "4 more replicas" in CliRunner().invoke(main, ["ask", "how many more app replicas fit?", *flags]).stdout


def test_ask_looks_ahead_with_no_repo(world):
    snapshot = world.config().clusters["prod"].snapshot
    done = CliRunner().invoke(main, ["ask", "can we drain work-0 on neptune?", "--snapshot", snapshot])
    assert "draining `work-0` on `neptune` strands no pod" in done.stdout


def test_parse_reads_a_message_a_line():
    lines = [{"text": "snooze 30m", "follow_up": True}, {"text": "don't close it", "follow_up": True}, {"txt": ""}]
    done = CliRunner().invoke(main, ["parse", "-"], input="\n".join(map(json.dumps, lines)))
    answers = list(map(json.loads, done.stdout.splitlines()))
    assert [(answer["intent"], len(answer["intents"])) for answer in answers] == [("snooze", 3), ("none", 3)]
    assert answers[0]["acts"] and done.exit_code == 2 and "stdin:3" in done.stderr


def test_replicas_that_no_node_would_take(world):
    world.release(on("nowhere", "1"), [None])
    snapshot = world.config().clusters["prod"].snapshot
    assert "No node matches" in CliRunner().invoke(main, ["replicas", "app", "--snapshot", snapshot]).stdout
