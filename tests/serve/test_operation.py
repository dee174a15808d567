"""The process itself: its start, its endpoints, its replicas and its stop."""

import asyncio
import contextlib
import json
import sqlite3

import pytest

from tests.cluster.fake_api import FakeApi, refusal, write_kubeconfig
from tests.serve import recorded
from tests.serve.process import Bot
from tests.serve.recorded import CENTRAL, GRAFANA, SUPPLY
from tests.slack.fake_slack import BOT, BOT_TOKEN, CHANNEL


async def test_each_replica_answers_for_its_own_clusters(slack, serve):
    bots = [await serve(mode="http", WHYPENDING_CLUSTERS=cluster) for cluster in (SUPPLY, CENTRAL)]
    del slack.event_urls[1]
    for place in ("supply", "central", "central"):
        (report,) = await slack.replies(await slack.say(f"why is grafana pending on {place}"))
        assert f"k8s-{place}" in report.text
    for bot, other in zip(bots, (CENTRAL, SUPPLY), strict=True):
        clusters = {json.loads(line).get("cluster") for line in bot.log.read_text().splitlines()}
        assert other not in clusters and clusters - {None}


async def test_an_event_is_not_acknowledged_unless_it_is_stored(slack, serve, tmp_path):
    await serve(mode="http")
    post = slack.write(f"<@{BOT}> {GRAFANA}")
    with contextlib.closing(sqlite3.connect(tmp_path / "whypending.db", timeout=30)) as database:
        database.execute("CREATE TRIGGER refuse BEFORE INSERT ON questions BEGIN SELECT RAISE(FAIL, 'disk full'); END")
        assert not await slack.deliver(slack.event(post))
        database.execute("DROP TRIGGER refuse")
    assert await slack.deliver(slack.event(post))
    assert "grafana" in (await slack.replies(post.ts))[0].text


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
