"""Whole conversations with a real process, over sockets."""

import json
import re
import shutil

import pytest

from tests.serve import recorded
from tests.serve.recorded import CENTRAL, FIRST, SUPPLY
from tests.slack.fake_slack import BOT, CHANNEL
from tests.sources.repos import git

CONTOUR = f"why is contour-internal-0 Pending on {SUPPLY}?"
SECTIONS = ["Diagnosis", "Values-side", "Cluster-side", "Root cause", "Recommended next step"]


async def follow(slack, thread, text, **how):
    """The first message, files aside, that the bot posts after this one."""
    ts = await slack.say(text, thread=thread, **{"mention": False, **how})
    return await slack.until(lambda: next((post for post in slack.said(thread) if post.ts > ts and post.body), None))


async def file(slack, thread, suffixes):
    def uploaded():
        return [found for post in slack.said(thread) for found in post.files if found["name"].endswith(suffixes)]

    return (await slack.until(uploaded))[0]["content"]


@pytest.mark.parametrize("mode", ["socket", "http"])
async def test_every_way_of_asking(slack, serve, mode):
    bot = await serve(
        recorded.config(slack={"channels": {"C0OPEN": {"listen": True, "default_cluster": SUPPLY}}}), mode
    )
    slack.calls.clear()
    (report,) = await slack.replies(await slack.say(CONTOUR))
    assert slack.calls == {"chat.postMessage": 1}
    assert report.text.startswith("🔴 `contour-internal-0` is down")
    positions = [report.body.index(f"*{title}") for title in SECTIONS]
    assert positions == sorted(positions)
    assert "dedicated: contour-internal-0" in report.body
    assert report.body.index("`contour-internal-0` (intended): fits on 0 of 2") < report.body.index("`18 other pools`")

    (direct,) = await slack.replies(await slack.say("grafana pending on supply", mention=False, channel="D0ANN"))
    assert "grafana" in direct.text
    (again,) = await slack.replies(await slack.say("again", mention=False, channel="D0ANN"))
    assert "No change" in again.text

    await slack.command("why is loki pending on supply")
    root = await slack.reply_with("asked", channel=CHANNEL)
    assert "loki" in (await slack.replies(root.ts))[0].text
    slack.members["C0CLOSED"] = set()
    await slack.command("why is kong pending on supply", channel="C0CLOSED")
    await slack.reply_with("*Diagnosis: `kong`", channel="D0ANN")

    (overheard,) = await slack.replies(await slack.say("why is redis Pending?", mention=False, channel="C0OPEN"))
    assert SUPPLY in overheard.text
    assert "Try `why is" in (await slack.replies(await slack.say("good bot")))[0].text

    ignored = [
        await slack.say(CONTOUR, mention=False),
        await slack.say("why is my PR still pending?", mention=False, channel="C0OPEN"),
        await slack.say(CONTOUR, bot_id="B0OTHER"),
    ]
    await bot.idle()
    assert [slack.said(ts) for ts in ignored] == [[], [], []]
    assert slack.said(report.thread_ts) == [report]


async def test_loose_and_bad_names(slack, serve):
    await serve()
    thread = await slack.say("why is contour pending?")
    (asks,) = await slack.replies(thread)
    assert SUPPLY in asks.controls or "contour-external" in asks.controls
    for count in (2, 3):
        await slack.click(asks, SUPPLY if SUPPLY in asks.controls else "contour-internal-0")
        asks = (await slack.replies(thread, count))[-1]
    assert f"*Diagnosis: `contour-internal-0` on `{SUPPLY}`" in asks.body

    thread = await slack.say("why is grafana pending?")
    await slack.replies(thread)
    assert f"`grafana` on `{CENTRAL}`" in (await follow(slack, thread, "central")).body

    assert FIRST in (await slack.replies(await slack.say("who owns supply?")))[0].text
    assert SUPPLY in (await slack.replies(await slack.say("grafana")))[0].controls

    (unsure,) = await slack.replies(await slack.say("loki over on supply gave a nice talk, thanks"))
    await slack.click(unsure, "Check its scheduling")
    await slack.reply_with(f"*Diagnosis: `loki` on `{SUPPLY}`", unsure.thread_ts)

    for name in ("zookeeper", "../../etc", "&lt;!channel&gt;"):
        (reply,) = await slack.replies(await slack.say(f"release: {name}\ncluster: supply"))
        assert "Diagnosis" not in reply.body and "<!" not in reply.body + reply.text
    (reply,) = await slack.replies(await slack.say("why " * 5000))
    assert "the limit is 16,000" in reply.text


async def test_follow_ups_survive_a_restart(slack, serve, tmp_path):
    bot = await serve()
    thread = await slack.say(CONTOUR)
    (report,) = await slack.replies(thread)
    await bot.kill()
    await bot.start()

    assert "No change since the last answer" in (await follow(slack, thread, "still?")).text
    for text, expected in [
        ("show events", "FailedScheduling"),
        ("show nodes", "contour-internal-0"),
        ("show values", "compute-class"),
        ("why not pool monitoring?", "monitoring"),
        ("what if cpu is 500m?", "500m"),
        ("compare with central", CENTRAL),
        ("help", "what if"),
    ]:
        assert expected in (await follow(slack, thread, text)).body, text

    owners = await follow(slack, thread, "who owns this?")
    await slack.until(lambda: f"<@{FIRST}>" in owners.body)
    assert "<@" not in owners.first_text

    count = len(slack.said(thread))
    for chatter in ("I think it's the selector", "what if we just roll back?", "and then?", "<@U0BOB> again?"):
        await slack.say(chatter, mention=False, thread=thread)
    await bot.idle()
    assert len(slack.said(thread)) == count

    assert f"`contour-internal-0` on `{CENTRAL}`" in (await follow(slack, thread, "what about on central?")).body
    assert f"`redis` on `{CENTRAL}`" in (await follow(slack, thread, "and redis?")).body
    await slack.say("full report", mention=False, thread=thread)
    assert f"redis on {CENTRAL}" in await file(slack, thread, ".md")

    await slack.click(report, "Show the diff")  # still about the first subject
    patch = await file(slack, thread, (".patch", ".diff"))
    repo = shutil.copytree(recorded.CASES / "repo", tmp_path / "repo")
    git(repo, "apply", stdin=patch.encode())
    values = repo / "helm-overrides" / SUPPLY / "contour-internal-0" / "custom-values.yaml"
    assert "dedicated: contour-internal-0" in values.read_text()


async def test_a_follow_up_waits_for_the_answer_before_it(slack, serve):
    await serve()
    faults = iter(["429"])
    slack.fault = lambda method: next(faults, None)
    thread = await slack.say(CONTOUR)
    await slack.say("again", mention=False, thread=thread)
    first, second = await slack.replies(thread, 2)
    assert "No change" in second.text and "No change" not in first.text

    faults = iter(["429"])
    await slack.say(CONTOUR, mention=False, channel="D0ANN")
    (second,) = await slack.replies(await slack.say("again", mention=False, channel="D0ANN"))
    assert "No change" in second.text

    faults = iter([None, None, "429"])  # conversations.info, the root, the report
    slack.calls.clear()
    await slack.command(CONTOUR)
    await slack.until(lambda: slack.calls["chat.postMessage"] >= 2)
    root = await slack.reply_with("> asked")
    await slack.say("again", mention=False, thread=root.ts)
    assert "No change" in (await slack.replies(root.ts, 2))[1].text


async def test_a_clusters_text_cannot_mention_or_link(slack, serve, tmp_path):
    snapshot = recorded.document(SUPPLY)
    for event in (item for item in snapshot["items"] if item["kind"] == "Event"):
        event["message"] = f"` <!channel> <@U0BOSS> <https://bot:hunter2@example.com|here> ``` {event['message']}"
    (tmp_path / "loud.json").write_text(json.dumps(snapshot))
    await serve(recorded.config(clusters={SUPPLY: {"snapshot": "loud.json"}}))
    thread = await slack.say("PVC for clickhouse is stuck on supply")
    (report,) = await slack.replies(thread)
    events = await follow(slack, thread, "show events")
    for text in (report.text, report.body, events.body):
        assert "&lt;!channel&gt;" in text and not re.search("<[!@]|<https://[^|]*example.com|hunter2", text)


async def test_under_an_alert(slack, serve):
    await serve(recorded.config(slack={"channels": {CHANNEL: {"default_cluster": CENTRAL}}}))
    title = f"[FIRING:1] KubePodNotReady ({SUPPLY} kube-state-metrics loki-0 warning)"
    alert = slack.write("", user="U0ALERTS", attachments=[{"title": title, "fallback": title}])
    assert f"`loki` on `{SUPPLY}`" in (await follow(slack, alert.ts, "why?", mention=True)).body

    alert = slack.write(
        "", user="U0ALERTS", attachments=[{"text": "alertname=KubePodNotReady pod=trino-6d5f7c9b8-x2k9p"}]
    )
    assert f"`trino` on `{CENTRAL}`" in (await follow(slack, alert.ts, "", mention=True)).body

    slack.scopes -= {"channels:history", "files:write"}
    alert = slack.write("", user="U0ALERTS", attachments=[{"title": title}])
    assert "why is RELEASE" in (await follow(slack, alert.ts, "why?", mention=True)).body
    await follow(slack, alert.ts, CONTOUR, mention=True)
    assert "could not attach" in (await follow(slack, alert.ts, "full report")).text


async def test_a_watch_resolves_the_first_report_or_expires(slack, serve, tmp_path):
    config = recorded.config(slack={"watch_interval_seconds": 0.2})
    bot = await serve(config)
    thread = await slack.say("why is superset pending on supply")
    report, _ = await slack.replies(thread, 2)
    await slack.click(report, "Watch")
    await slack.reply_with("Watching", thread)
    await bot.stop()
    config["clusters"][SUPPLY]["snapshot"] = recorded.superset_running(tmp_path)
    config["slack"]["watch_expiry_seconds"] = 0.5
    await bot.start()

    await slack.reply_with("has recovered, so I have stopped the escalation", thread)
    await slack.until(lambda: report.text.startswith("✅ *Resolved"))
    assert "Root cause" in report.body and not report.controls
    assert sum(post.text.startswith("🟢 *Resolved") for post in slack.said(thread)) == 1
    assert "It was Pending, and is now healthy" in (await follow(slack, thread, "again")).text

    thread = await slack.say(CONTOUR)
    await slack.say("watch", mention=False, thread=thread)
    await slack.reply_with("has expired", thread)
    assert [post.user for post in slack.said(thread)] == [BOT] * 3


async def test_a_what_if_that_stalls_the_rollout_has_one_count_and_names_the_pool_asked_about(slack, serve):
    await serve()
    report = await slack.answer("why is storefront pending on supply?")
    said = (await slack.answer("what if it ran on pool workers?", report.thread_ts)).body
    assert "0 of 3 would fit on `workers`" in said and said.count("would fit") == 1
    assert "2 old pods would keep their nodes" in said
