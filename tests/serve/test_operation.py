"""Access, limits, replicas, and the process itself."""

import asyncio
import contextlib
import json
import sqlite3

import pytest

from tests.cluster.fake_api import FakeApi, refusal, write_kubeconfig
from tests.serve import recorded
from tests.serve.process import Bot
from tests.serve.recorded import CENTRAL, SUPPLY
from tests.slack.fake_slack import BOT, BOT_TOKEN, CHANNEL

GRAFANA = "why is grafana pending on supply"


async def test_access_rules_the_rate_limit_and_the_audit_log(slack, serve, tmp_path):
    rules = {"channels": {"C0CENTRAL": {"clusters": ["*central*"]}}, "users": {"U0TEMP": {"clusters": []}}}
    bot = await serve(recorded.config(slack={**rules, "questions_per_minute": 3}))

    async def answer(text, **how):
        return (await slack.replies(await slack.say(text, **how)))[0]

    assert "not open to you" in (await answer(GRAFANA, channel="C0CENTRAL")).text
    assert list((await answer("why is grafana pending", channel="C0CENTRAL", user="U0BOB")).controls) == [CENTRAL]
    allowed = await answer("why is grafana pending on central", channel="C0CENTRAL", user="U0BOB")
    await slack.say("compare with supply", thread=allowed.thread_ts, channel="C0CENTRAL", user="U0BOB")
    await slack.reply_with("not open to you", allowed.thread_ts)

    report = await answer(f"{GRAFANA}'); DROP TABLE audit; -- password=hunter2hunter2")
    await slack.click(report, "Show the diff", user="U0TEMP")
    await slack.reply_with("not open to you", report.thread_ts)
    await slack.click(report, "Full report", user="U0GUEST", team="T0OTHER")
    slack.shared.add("C0SHARED")
    outsider = await slack.say(GRAFANA, channel="C0SHARED", user="U0GUEST", user_team="T0OTHER")
    assert "shared with another organisation" in (await answer(GRAFANA, channel="C0SHARED")).text
    await slack.command(GRAFANA, channel="C0SHARED", user="U0CAT")
    await slack.reply_with("*Diagnosis", channel="D0CAT")
    await bot.idle()
    assert not slack.said(outsider) and len(slack.said(report.thread_ts)) == 2
    assert len(slack.said(channel="C0SHARED")) == 1

    replies = [await answer(GRAFANA, user="U0EAGER") for _ in range(4)]
    assert ["limit of 3" in reply.text for reply in replies] == [False, False, False, True]

    with contextlib.closing(sqlite3.connect(tmp_path / "whypending.db")) as database:
        rows = database.execute("SELECT actor, action, cluster, detail FROM audit").fetchall()
    expected = {("U0TEMP", "denied", SUPPLY), ("U0GUEST", "denied_external", None), ("U0EAGER", "rate_limited", SUPPLY)}
    assert expected <= {row[:3] for row in rows}
    assert any("DROP TABLE" in row[3] for row in rows)
    assert "hunter2" not in str(rows) + bot.log.read_text()


async def test_each_replica_answers_for_its_own_clusters(slack, serve):
    bots = [await serve(mode="http", WHYPENDING_CLUSTERS=cluster) for cluster in (SUPPLY, CENTRAL)]
    del slack.event_urls[1]
    for place in ("supply", "central", "central"):
        (report,) = await slack.replies(await slack.say(f"why is grafana pending on {place}"))
        assert f"k8s-{place}" in report.text
    for bot, other in zip(bots, (CENTRAL, SUPPLY), strict=True):
        clusters = {json.loads(line).get("cluster") for line in bot.log.read_text().splitlines()}
        assert other not in clusters and clusters - {None}


async def test_slack_faults_and_dropped_sockets_are_ridden_out(slack, serve):
    await serve()
    for fault in ("429", "500", "500-after", "drop-after", "fatal_error"):
        faults = [fault]
        slack.fault = lambda method, faults=faults: faults.pop() if faults and method == "chat.postMessage" else None
        thread = await slack.say(GRAFANA)
        await slack.say("help", thread=thread)  # answered only when the first is finished
        await slack.reply_with("Then, in the thread", thread)
        assert len(slack.said(thread)) == 2, fault

    for drop in (lambda socket: socket.send_json({"type": "disconnect", "reason": "warning"}), lambda s: s.close()):
        (old,) = slack.sockets
        await drop(old)
        await slack.until(lambda old=old: slack.sockets and old not in slack.sockets)
        await slack.replies(await slack.say(GRAFANA))


async def test_an_event_is_not_acknowledged_unless_it_is_stored(slack, serve, tmp_path):
    await serve(mode="http")
    post = slack.write(f"<@{BOT}> {GRAFANA}")
    with contextlib.closing(sqlite3.connect(tmp_path / "whypending.db", timeout=30)) as database:
        database.execute("CREATE TRIGGER refuse BEFORE INSERT ON questions BEGIN SELECT RAISE(FAIL, 'disk full'); END")
        assert not await slack.deliver(slack.event(post))
        database.execute("DROP TRIGGER refuse")
    assert await slack.deliver(slack.event(post))
    assert "grafana" in (await slack.replies(post.ts))[0].text


async def test_a_busy_channel_takes_its_messages_in_turn(slack, serve):
    await serve()
    refusals = ["429"] * 7
    slack.fault = lambda method: refusals.pop() if refusals and method == "chat.postMessage" else None
    threads = await asyncio.gather(*(slack.say("help", user=f"U0USER{n}") for n in range(3)))
    assert [len(await slack.replies(thread)) for thread in threads] == [1] * 3
    assert slack.calls["conversations.replies"] == 0  # a 429 leaves no doubt


async def test_a_file_that_cannot_be_uploaded_does_not_hold_up_the_thread(slack, serve):
    await serve()
    slack.fault = lambda method: "500" if method.startswith("files.") else None
    thread = await slack.say(GRAFANA)
    await slack.say("full report", thread=thread)
    await slack.reply_with("could not attach", thread)


async def test_a_hanging_cluster_delays_no_other_and_a_stop_waits_for_it(slack, serve, tmp_path):
    release = asyncio.Event()

    async def hang(_):
        await release.wait()
        return refusal(503)

    async with FakeApi() as api:
        api.fault = hang
        config = recorded.config()
        config["clusters"][CENTRAL] = {"kubeconfig": write_kubeconfig(tmp_path / "kubeconfig", api.url, CENTRAL)}
        bot = await serve(config)
        await slack.replies(await slack.say(GRAFANA))

        slow = await slack.say("why is grafana pending on central")
        await slack.replies(await slack.say(GRAFANA))
        assert not slack.said(slow)
        stopping = asyncio.create_task(bot.stop())
        await slack.until(lambda: not slack.sockets)
        release.set()
        assert await stopping == 0
    assert "needs operator with cluster access" in slack.said(slow)[0].body


async def test_the_http_endpoints(slack, serve):
    bot = await serve(mode="http")
    url = f"{bot.url}/slack/events"
    event = slack.event(slack.write(f"<@{BOT}> {GRAFANA}", CHANNEL))
    forged = {"x-slack-request-timestamp": "1", "x-slack-signature": "v0=0"}
    for body, headers, status in [(json.dumps(event), forged, 401), ("{", forged, 400), ("x" * 1_100_000, forged, 413)]:
        async with slack.session.post(
            url, data=body, headers=headers | {"content-type": "application/json"}
        ) as response:
            assert response.status == status
    assert await slack.deliver({"type": "url_verification", "challenge": "c"})
    assert await slack.deliver(event | {"event": {"type": "reaction_added"}})
    await bot.idle()
    assert not slack.said()

    await slack.replies(await slack.say(GRAFANA))
    await bot.idle()
    assert (await bot.get("/healthz"))[0] == 200
    assert 'whypending_reports_total{state="pending"} 1.0' in (await bot.get("/metrics"))[1]
    assert await bot.stop() == 0
    assert all("level" in json.loads(line) for line in bot.log.read_text().splitlines())
    assert BOT_TOKEN not in bot.log.read_text()


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SLACK_BOT_TOKEN": ""}, "SLACK_BOT_TOKEN: not set"),
        ({"SLACK_BOT_TOKEN": "xoxb-wrong"}, "SLACK_BOT_TOKEN: Slack answers invalid_auth"),
        ({"SLACK_APP_TOKEN": "xapp-wrong"}, "SLACK_APP_TOKEN: Slack answers invalid_auth"),
        ({"WHYPENDING_DATABASE_URL": "sqlite:///no/such/folder.db"}, "WHYPENDING_DATABASE_URL: cannot use"),
    ],
)
async def test_a_bad_setting_stops_the_start_with_one_message(slack, tmp_path, variables, expected):
    bot = Bot(tmp_path, recorded.config(), slack.environment("socket") | variables)
    assert await (await bot.spawn("serve")).wait() == 2
    assert expected in bot.log.read_text().splitlines()[-1]
    assert "Traceback" not in bot.log.read_text()
