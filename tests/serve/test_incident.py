"""Incidents as a channel lives them, against a real process: alerts, people's own words, and looking ahead."""

import asyncio
import contextlib
import copy
import json
import sqlite3

from tests.serve import recorded
from tests.serve.recorded import CENTRAL, FIRST, SECOND, SUPPLY
from tests.slack.fake_slack import ASKER, BOT, CHANNEL

ALERTS = {"channels": {CHANNEL: {"alerts": True}}, "watch_interval_seconds": 0.2}
BOB = "U0BOB"


def alertmanager(pod, namespace, state="FIRING:1", name="KubePodNotReady"):
    title = f"[{state}] {name} ({SUPPLY} kube-state-metrics {namespace} {pod} warning)"
    return {"attachments": [{"title": title, "fallback": f"{title} | https://alertmanager.example.com/#/alerts"}]}


def pinged(slack):
    return [post.text.split()[1].rstrip(",") for post in slack.said() if "Acknowledge" in post.controls]


def in_order(text, *parts):
    at = 0
    for part in parts:
        assert part in text[at:], f"{part!r} is not after {text[:at]!r} in {text!r}"
        at = text.index(part, at) + len(part)


async def test_from_the_alert_to_the_timeline(slack, serve, tmp_path):
    config = recorded.config(slack=ALERTS)
    bot = await serve(config)
    firing = alertmanager("superset-6d5f7c9b8-x2k9p", "superset")
    thread = await slack.alert(**firing)
    report, ping = await slack.replies(thread, 2)
    assert "`superset` is down" in report.text and f"<@{FIRST}>" in ping.text

    async def says(user, text):
        return (await slack.answer(text, thread, mention=False, user=user)).body

    assert "0 of 1 replica ready" in await says(ASKER, "are customers affected?")
    assert "no earlier thread" in await says(ASKER, "has this happened before?")
    assert f"Snoozed by <@{FIRST}> until" in await says(FIRST, "snooze 30m")
    assert f"<@{FIRST}> has handed" in await says(FIRST, f"not me, page <@{BOB}> instead")
    await slack.reply_with(f"<@{BOB}>, you are needed", thread)
    assert f"Acknowledged by <@{BOB}>" in await says(BOB, "on it")
    assert f"<@{BOB}> has it" in (await slack.home()).body

    count = len(slack.said())
    repeat = await slack.alert(**firing)
    for chatter in ("keep the incident open", "don't page anyone yet", f"<@{BOB}> are you on it?", "thanks!"):
        await slack.say(chatter, mention=False, thread=thread)
    await bot.idle()
    assert len(slack.said()) == count and slack.said(repeat) == [] and slack.whispers == []

    await bot.stop()
    config["clusters"][SUPPLY]["snapshot"] = recorded.superset_running(tmp_path)
    await bot.start()
    closed = await slack.reply_with("has recovered", thread)
    await slack.click(closed, "Timeline")
    timeline = await slack.reply_with(f"<@{BOB}> took the incident", thread)
    steps = ["The trouble began", "An alert fired", "Reported: `superset` is down", f"<@{FIRST}> was pinged"]
    steps += [f"<@{FIRST}> snoozed the pings for 30 min", f"handed it to <@{BOB}>", "took the incident", "recovered"]
    in_order(timeline.body, *steps)
    assert "<@" not in timeline.first_text  # nobody is woken by their name in it
    assert pinged(slack) == [f"<@{FIRST}>", f"<@{BOB}>"]

    history = await slack.answer("has superset been stuck on supply before?")
    in_order(history.body, "1 earlier thread", f"/p{thread}|", "`node-selector`", "Ended after", "recovered")
    assert "Open escalations: none" in (await slack.home()).body
    with contextlib.closing(sqlite3.connect(tmp_path / "whypending.db")) as database:
        audited = set(database.execute("SELECT actor, action FROM audit"))
    assert {
        (FIRST, "escalation_snoozed"),
        (FIRST, "escalation_handed_over"),
        (BOB, "escalation_acknowledged"),
    } <= audited


async def test_a_storm_gets_one_report_and_a_count(slack, serve, tmp_path):
    snapshot = recorded.document(SUPPLY)
    own = [item for item in snapshot["items"] if item["metadata"]["name"].startswith("celery-workers")]
    for number in range(4):  # further releases that wait for the same full pool
        clones = json.dumps([item for item in copy.deepcopy(own) if not item.get("spec", {}).get("nodeName")])
        snapshot["items"] += json.loads(
            clones.replace("celery-workers", f"twin{number}").replace('"uid": "', f'"uid": "{number}')
        )
    (tmp_path / "storm.json").write_text(json.dumps(snapshot))
    bot = await serve(recorded.config(slack=ALERTS, clusters={SUPPLY: {"snapshot": "storm.json"}}))

    pods = [(f"twin{n}-6d5f7c9b8-x2k9p", f"twin{n}") for n in range(4)]
    pods += [(f"celery-workers-6d5f7c9b8-x2{n:03}", "celery-workers") for n in range(196)]
    await asyncio.gather(*(slack.alert(**alertmanager(*pod)) for pod in pods))
    count = await slack.reply_with("200 alerts")
    await bot.idle()
    report, _ = slack.said()
    assert "*Diagnosis" in report.body and count.thread_ts == report.thread_ts

    other = await slack.alert(**alertmanager("grafana-7d9c6b5f4-x2k9p", "grafana"))
    assert "`grafana` is down" in (await slack.replies(other))[0].text


async def test_alerts_about_a_cluster_that_cannot_be_read_get_one_report(slack, serve):
    await serve(recorded.config(slack=ALERTS, clusters={}))
    thread = await slack.alert(**alertmanager("loki-0", "loki"))
    await slack.replies(thread)
    await slack.alert(**alertmanager("redis-0", "redis"))
    await slack.reply_with("2 alerts", thread)


async def test_which_alerts_are_answered(slack, serve):
    bot = await serve(recorded.config(slack=ALERTS))
    flux = {"author_name": "helmrelease/kong.kong", "color": "danger"}
    flux["text"] = "Helm upgrade failed for release kong/kong with chart kong@2.1.0: context deadline exceeded"
    assert f"`kong` is down on `{SUPPLY}`" in (await slack.replies(await slack.alert(attachments=[flux])))[0].text
    loki = await slack.alert(**alertmanager("loki-0", "loki"))
    await slack.replies(loki)

    count = len(slack.said())
    await slack.alert(**alertmanager("redis-0", "redis", "RESOLVED"))
    await slack.alert(**alertmanager("redis-0", "redis", name="CPUThrottlingHigh"))
    await slack.alert("C0ELSEWHERE", **alertmanager("redis-0", "redis"))
    await slack.alert(text=f":exclamation: Application {SUPPLY}-keda has degraded.")  # its pods run
    await slack.edit(loki, **alertmanager("loki-0", "loki", "FIRING:2"))
    await bot.idle()
    await slack.edit(loki, **alertmanager("loki-0", "loki", "RESOLVED"))
    await bot.idle()
    assert len(slack.said()) == count
    again = await slack.alert(**alertmanager("loki-0", "loki"))  # it had cleared, so this is a new incident
    assert "`loki`" in (await slack.replies(again))[0].text


async def test_edits_forwards_shortcuts_and_workflows(slack, serve):
    bot = await serve()
    thread = await slack.say("why is zookeeper Pending on supply?")
    await slack.replies(thread)
    await slack.edit(thread, attachments=[{"title": "a link's preview"}])
    await bot.idle()
    await slack.edit(thread, text=f"<@{BOT}> why is redis Pending on supply?", edited={"ts": "1"})
    await slack.reply_with("`redis` is down", thread)
    await bot.idle()
    assert len(slack.said(thread)) == 2

    (alert,) = alertmanager("loki-0", "loki")["attachments"]
    forwarded = await slack.answer("seen this?", attachments=[alert | {"is_share": True}])
    assert "`loki` is down" in forwarded.text

    chosen = slack.write("", user="B0ALERTS", attachments=[alert])
    await slack.shortcut(chosen)
    await slack.reply_with("`loki` is down", chosen.ts)

    form = await slack.alert(text=f"<@{BOT}> release: kong\ncluster: supply")
    await slack.reply_with("`kong` is down", form)

    both = await slack.replies(await slack.say("why are grafana and loki Pending on supply?"), 2)
    assert [post.text.split("`")[1] for post in both] == ["grafana", "loki"]
    assert f"`cart` is down on `{SUPPLY}`" in (await slack.answer("why is cart pending?")).text


async def test_what_is_not_plain_needs_a_click(slack, serve):
    bot = await serve()
    thread = await slack.say(recorded.GRAFANA)
    await slack.replies(thread)
    asks = await slack.answer("we probably need a human from platform in here", thread)
    await bot.idle()
    assert len(asks.controls) == 3 and pinged(slack) == []
    await slack.click(asks, "Send a page")
    await slack.reply_with(f"<@{FIRST}>, you are needed", thread)

    private = await slack.answer("on it", thread, mention=False, user=BOB)  # who was not paged
    assert private.only_for == BOB
    await slack.click(private, "Take the incident", user=BOB)
    await slack.reply_with(f"Acknowledged by <@{BOB}>", thread)
    assert "has taken over" in (await slack.answer("ack", thread, mention=False)).text
    await slack.say("try the next person", thread=thread)
    await slack.reply_with(f"<@{SECOND}>, you are needed", thread)
    await slack.say("cancel the grafana escalation", channel="C0OTHER")
    await slack.reply_with(f"Resolved by <@{ASKER}>", thread)


async def test_the_pings_go_on_after_a_snooze(slack, serve, tmp_path):
    bot = await serve()
    thread = await slack.say("why is superset pending on supply")
    ping = await slack.reply_with(f"<@{FIRST}>", thread)
    await slack.click(ping, "Snooze 30 min", user=FIRST)
    await slack.reply_with("Snoozed by", thread)
    for column, expected in (("due_at", [FIRST]), ("snoozed_until", [FIRST, SECOND])):
        await bot.stop()
        with contextlib.closing(sqlite3.connect(tmp_path / "whypending.db", isolation_level=None)) as database:
            database.execute(f"UPDATE escalations SET {column} = 0, data = json_set(data, '$.step_at', 0)")
        await bot.start()
        await slack.reply_with(f"<@{expected[-1]}>, you are needed", thread)
        await bot.idle()
        assert pinged(slack) == [f"<@{owner}>" for owner in expected]


async def test_follow_ups_in_peoples_own_words(slack, serve):
    await serve()
    thread = await slack.say("why is rabbitmq pending on supply")
    await slack.replies(thread)
    for text, expected in [
        ("is it still serving?", "2 of 3 replicas ready"),
        ("what should I do?", "kubectl"),
        ("how full is that pool?", "`brokers` has 2 nodes"),
        ("how many more replicas fit?", "No more replicas"),
        ("can we drain gke-brokers-2178?", "`Deployment/rabbitmq` in `rabbitmq` would have 1 of 3"),
        ("what if we lose zone b?", "Losing `asia-southeast1-b`"),
        ("suppose we add two nodes", "3 of 3 would fit"),
        ("why not node gke-brokers-2178?", "`: anti-affinity (`rabbitmq/rabbitmq-5cb457d896-6skvv`)."),
        ("what does that mean?", "Pod anti-affinity keeps"),
        ("describe the pod", "podAntiAffinity"),
        ("why not the nodes in zone b?", "nodes of `asia-southeast1-b`"),
        ("what's eating all the CPU on those nodes?", "is requested by `rabbitmq/rabbitmq` (0.2)"),
        ("which storage classes exist?", "PROVISIONER"),
        ("and redis?", "`redis` is down"),
        ("same settings as on central?", f"and on `{CENTRAL}`: 6 differences"),
        ("any better?", "No change since the last answer"),
    ]:
        assert expected in (await slack.answer(text, thread, mention=False)).body, text
    assert "no override file found for `zookeeper`" in (await slack.answer("and zookeeper?", thread)).text
    watched = await slack.answer("watch trino on central")
    assert "stopped" in (await slack.answer("stop watching", watched.thread_ts, mention=False)).text
    assert "would strand" in (await slack.answer("is it safe to drain gke-brokers-2178?")).text
    fleet = await slack.answer("anything pending anywhere?")
    in_order(fleet.body, "workloads are stuck, on 3 clusters", "`node-selector`", "`superset`", "`pod-anti-affinity`")
