"""Only positive, fresh and lasting evidence closes an escalation or a watch."""

import asyncio
import json

import pytest

from tests.cluster.fake_api import refusal
from tests.serve.pages.shop import NAME, PAGERDUTY, actions, lease, node, page, pings, pod_spec

pytestmark = pytest.mark.timeout(300)
HOLD = 1


def closed(slack):
    return [post.thread_ts for post in slack.said() if post.text.startswith("🟢")]


async def test_pods_that_crash_or_vanish_have_not_recovered(slack, serve, shop):
    names = ("crashes", "scaled", "deleted", "mended")
    for name in names:
        await shop.set(name, "pending", "pending")
    bot = await serve(shop.config(slack, wait=0.2, hold=HOLD), **PAGERDUTY)
    reports = {name: await page(slack, name) for name in names}
    everything = await slack.reply_with("*Diagnosis", await slack.say(f"what is pending on {NAME}?"))
    for report in (*reports.values(), everything):
        await slack.click(report, "Watch")
        await slack.reply_with("Watching", report.thread_ts)
    await slack.until(lambda: len(slack.pagerduty) == len(names))

    await shop.set("crashes", "crashing", "crashing")
    await shop.set("scaled")
    await shop.set("deleted", deleted=True)
    await shop.set("mended", "ready", "ready")
    await slack.until(lambda: len(closed(slack)) >= 2 and "resolve" in actions(slack))
    await asyncio.sleep(2 * HOLD)
    await bot.idle()
    assert closed(slack) == [reports["mended"].thread_ts] * 2
    assert actions(slack).count("resolve") == 1

    for name in names:
        await shop.set(name, "ready", "ready")
    await slack.until(
        lambda: len(closed(slack)) == 2 * len(names) + 1 and actions(slack).count("resolve") == len(names)
    )


async def test_a_recovery_must_last_and_be_seen_on_a_cluster_that_answers(slack, serve, shop):
    async def down(_):
        return refusal(503)

    hold = 6
    await shop.set("cart", "pending")
    await serve(shop.config(slack, hold=hold))
    await page(slack, "cart")
    await slack.until(lambda: pings(slack))
    for interrupt in (lambda: shop.set("cart", "crashing"), lambda: asyncio.sleep(0, shop.break_down(down))):
        await shop.set("cart", "ready")
        await asyncio.sleep(1.5)
        await interrupt()
        await asyncio.sleep(3)
    await asyncio.sleep(hold - 3)
    assert closed(slack) == []
    shop.api.fault = None
    await slack.reply_with("has recovered")


async def test_a_dead_scheduler_keeps_its_incident_open_whatever_the_askers_release_does(slack, serve, shop):
    await shop.change("ADDED", lease(age=600))
    await shop.set("cart", "ready", "ready", "ignored")
    await shop.set("search", "ignored")
    bot = await serve(shop.config(slack, wait=0.2, hold=HOLD), **PAGERDUTY)
    await slack.say(f"why is cart pending on {NAME}?")
    await slack.until(lambda: slack.pagerduty)
    assert slack.pagerduty[0]["payload"]["severity"] == "critical"

    for change in (shop.set("cart", "ready", "ready"), shop.set("search", deleted=True)):
        await change
        await asyncio.sleep(3 * HOLD)
        await bot.idle()
        assert (closed(slack), actions(slack)) == ([], ["trigger"])
    await shop.change("MODIFIED", lease(age=-600))  # it stays fresh, however slow this test is
    await slack.until(lambda: closed(slack) and actions(slack) == ["trigger", "resolve"])


async def test_a_watch_reads_nothing_until_a_change_concerns_it(slack, serve, shop):
    def reads():
        return sum(request.path.endswith("/events") for request in shop.api.requests)

    await shop.set("cart", "pending")
    bot = await serve(shop.config(slack))
    report = await slack.reply_with("*Diagnosis", await slack.say(f"why is cart pending on {NAME}?"))
    await slack.click(report, "Watch")
    await slack.reply_with("Watching")
    before = None
    while before != reads():  # the cache's first lists wake it too
        before = reads()
        await asyncio.sleep(1.5)
        await bot.idle()

    await shop.set("search", "ready")
    await asyncio.sleep(1.5)
    assert reads() == before
    shop.values("search").write_text("namespace: shop\n")
    await asyncio.sleep(1.5)
    assert reads() == before

    shop.values("cart").write_text(json.dumps({"namespace": "shop"} | pod_spec(tolerant=True)))
    await slack.reply_with("The cause has changed")
    await shop.change("DELETED", node())
    await shop.change("ADDED", node("batch-0", "batch"))
    await slack.until(lambda: sum("The cause has changed" in post.text for post in slack.said()) >= 2)


async def test_the_timeline_has_one_recovery_when_a_watch_and_an_escalation_see_it(slack, serve, shop):
    await shop.set("cart", "pending")
    bot = await serve(shop.config(slack))
    report = await page(slack, "cart")
    await slack.click(report, "Watch")
    await slack.reply_with("Watching", report.thread_ts)
    await shop.set("cart", "ready")
    await slack.reply_with("has recovered", report.thread_ts)
    await slack.reply_with("🟢 *Resolved.*", report.thread_ts)
    await bot.idle()
    assert (await slack.answer("timeline", report.thread_ts)).body.count("recovered") == 1
