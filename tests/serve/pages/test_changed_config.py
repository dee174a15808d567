"""After a restart, watches and escalations obey the config as it is then."""

import shutil

import pytest

from tests.serve.pages.shop import NAME, PAGERDUTY, page, pings

pytestmark = pytest.mark.timeout(300)
SUCCESSOR = "U0NEW"


@pytest.fixture
async def stopped(slack, serve, shop):
    """A bot that has paged and is watching, and that report."""
    await shop.set("cart", "pending")
    bot = await serve(shop.config(slack), **PAGERDUTY)
    report = await page(slack, "cart")
    await slack.click(report, "Watch")
    await slack.reply_with("Watching")
    await slack.until(lambda: pings(slack))
    await bot.stop()
    return bot, report


async def test_the_new_owner_is_pinged(slack, stopped):
    bot, report = stopped
    bot.config["clusters"][NAME]["owners"] = [SUCCESSOR]
    await bot.start()
    ping = await slack.reply_with(f"<@{SUCCESSOR}>", report.thread_ts)
    await slack.click(ping, "Acknowledge", user=SUCCESSOR)
    await slack.reply_with(f"Acknowledged by <@{SUCCESSOR}>")
    assert len(pings(slack)) == 2


async def test_a_channel_that_lost_the_cluster_hears_no_more_and_the_owner_is_told_directly(slack, shop, stopped):
    bot, report = stopped
    count = len(slack.said(report.thread_ts))
    bot.config["slack"]["channels"] = {"*": {"clusters": []}}
    bot.config["clusters"][NAME]["owners"] = [SUCCESSOR]
    await bot.start()
    await slack.reply_with(f"<@{SUCCESSOR}>", channel="D0NEW")
    await shop.set("cart", "ready")
    await slack.reply_with("has recovered", channel="D0NEW")
    await bot.idle()
    (last,) = slack.said(report.thread_ts)[count:]
    assert "stopped the watch" in last.text and NAME not in last.body


async def test_a_cluster_that_has_left_ends_both_and_says_so(slack, shop, stopped):
    bot, report = stopped
    bot.config["clusters"] = {}
    shutil.rmtree(shop.repo / "helm-overrides")
    await bot.start()
    for what in ("stopped watching", "stopped the escalation"):
        assert "cannot see a recovery" in (await slack.reply_with(what, report.thread_ts)).text
    await bot.idle()
    assert slack.pagerduty == []
