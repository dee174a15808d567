"""Each way to reach a person fails, waits and recovers by itself."""

import asyncio
import resource

import psycopg
import pytest

from tests.serve.pages.shop import NAME, PAGERDUTY, actions, page, pings
from tests.serve.postgres import postgres
from tests.serve.process import Bot
from tests.serve.recorded import FIRST, SECOND, SUPPLY
from tests.serve.recorded import config as recorded_config
from tests.slack.fake_slack import ASKER, BOT, CHANNEL

pytestmark = pytest.mark.timeout(300)


def who(posts):
    return [(post.channel, post.text.split()[1].strip("<@>,")) for post in posts]


async def test_pagerduty_is_paged_while_slack_is_down_even_through_a_restart(slack, serve):
    slack.members[CHANNEL] = {BOT, ASKER, FIRST}
    config = recorded_config(escalation={"wait_seconds": 1, "pagerduty_url": f"{slack.url}/v2/enqueue"})
    bot = await serve(config, **PAGERDUTY)
    slack.fault = lambda method: "500" if method != "pagerduty" else None
    thread = await slack.say("why is superset Pending on supply?")
    await slack.until(lambda: slack.calls["chat.postMessage"])
    await bot.kill()
    await bot.spawn("serve")
    await slack.until(lambda: slack.pagerduty)
    assert not slack.said() and slack.pagerduty[0]["payload"]["source"] == SUPPLY
    assert await bot.get("/readyz") == (503, "not connected to Slack\n")

    slack.fault = lambda method: None
    await slack.reply_with("Nobody answered", thread)
    await slack.until(lambda: len(pings(slack)) == 3)
    assert sorted(who(pings(slack))) == [(CHANNEL, FIRST), (CHANNEL, SECOND), ("D0SECOND", SECOND)]
    assert "*Diagnosis" in (await slack.reply_with("*Diagnosis", thread)).body


async def test_a_pagerduty_outage_delays_its_events_and_keeps_their_order(slack, serve, shop):
    await shop.set("cart", "pending")
    bot = await serve(shop.config(slack, wait=0.2), **PAGERDUTY)
    slack.fault = lambda method: "503" if method == "pagerduty" else None
    report = await page(slack, "cart")
    await slack.reply_with("Nobody answered", report.thread_ts)
    await slack.click(pings(slack)[0], "Resolve", user=FIRST)
    await slack.reply_with("Resolved by", report.thread_ts)
    await slack.until(lambda: slack.calls["pagerduty"] > 6)
    assert await bot.metric('delivery_wait_seconds{way="pagerduty"}') > 0

    slack.fault = lambda method: None
    await slack.until(lambda: len(slack.pagerduty) == 2)
    assert actions(slack) == ["trigger", "resolve"]


async def test_an_alert_that_pagerduty_rejects_is_told_of_and_counted(slack, serve, shop):
    await shop.set("cart", "pending")
    config = shop.config(slack)
    config["clusters"][NAME]["owners"] = []
    bot = await serve(config, **PAGERDUTY)
    slack.fault = lambda method: "400" if method == "pagerduty" else None
    await page(slack, "cart")
    await slack.reply_with("could not raise a PagerDuty alert: `HTTP 400`")
    await slack.reply_with("Nobody answered")  # not ten minutes later
    assert await bot.metric('deliveries_total{outcome="refused",way="pagerduty"}') == 1


async def test_severity_follows_the_impact_up_to_the_clusters_setting(slack, serve, shop):
    await shop.set("down", "pending", "pending")
    await shop.set("limping", "ready", "pending", "pending")
    await shop.set("short", "ready", "ready", "pending")
    config = shop.config(slack)
    config["clusters"][NAME]["owners"] = []
    bot = await serve(config, **PAGERDUTY)

    async def severity(name):
        count = len(slack.pagerduty)
        await page(slack, name)
        return (await slack.until(lambda: slack.pagerduty[count:]))[0]["payload"]["severity"]

    assert [await severity(name) for name in ("down", "limping", "short")] == ["critical", "error", "warning"]
    await bot.stop()
    config["clusters"][NAME]["severity"] = "error"
    await shop.set("also-down", "pending")
    await bot.start()
    assert await severity("also-down") == "error"


async def test_a_revoked_token_and_a_lost_scope_keep_the_work_waiting(slack, serve, shop):
    await shop.set("cart", "pending")
    bot = await serve(shop.config(slack, wait=2))
    await page(slack, "cart")
    await slack.until(lambda: pings(slack))
    slack.revoke_token()
    threads = [await slack.say("help", user=f"U0USER{n}") for n in range(5)]
    await bot.readiness(503, "Slack refuses SLACK_BOT_TOKEN: token_revoked")
    await asyncio.sleep(2.5)
    assert await bot.metric("slack_lockouts_total") > 0 and await bot.metric('ready{part="slack"}') == 0
    await bot.stop()

    bot.environment |= slack.environment("socket")
    await bot.start()
    assert [len(await slack.replies(thread)) for thread in threads] == [1] * 5
    await slack.reply_with("Nobody answered")
    assert who(pings(slack)) == [(CHANNEL, FIRST), (CHANNEL, SECOND)]

    slack.scopes.remove("chat:write")
    thread = await slack.say("help")
    await bot.readiness(503, "missing_scope: chat:write")
    slack.scopes.add("chat:write")
    await slack.replies(thread)
    await bot.readiness(200)


async def test_a_full_disk_fails_readiness_until_writes_work(slack, tmp_path):
    bot = await Bot(tmp_path, recorded_config(), slack.environment("socket")).start()
    try:
        before = resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (1, before[1]))
        await bot.readiness(503, "the database cannot be written")
        resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, before)
        await bot.readiness(200)
        await slack.replies(await slack.say("help"))
    finally:
        await bot.kill()


@pytest.mark.lab
async def test_a_read_only_database_fails_readiness(slack, serve):
    with postgres() as url, psycopg.connect(url, autocommit=True) as admin:
        bot = await serve(WHYPENDING_DATABASE_URL=url)
        admin.execute("SET default_transaction_read_only = off")
        for setting, status, reason in (("on", 503, "read-only"), ("off", 200, "ok")):
            admin.execute(f"ALTER SYSTEM SET default_transaction_read_only = {setting}")
            admin.execute("SELECT pg_reload_conf()")
            await bot.readiness(status, reason)
        await bot.stop()
