import asyncio
import contextlib
import shutil
import sqlite3

from tests.serve import recorded
from tests.serve.recorded import FIRST, GROUP, ORDERS, SECOND, SUPPLY
from tests.slack.fake_slack import ASKER, BOT, CHANNEL

SUPERSET = "why is superset Pending on supply?"


def pings(slack):
    return [post for post in slack.said() if "Acknowledge" in post.controls]


async def test_down_the_list_to_pagerduty_through_a_crash(slack, serve):
    config = recorded.config(escalation={"wait_seconds": 1, "pagerduty_url": f"{slack.url}/v2/enqueue"})
    config["clusters"][SUPPLY]["owners"] = [FIRST, GROUP]
    slack.groups[GROUP] = ["U0ONCALL"]
    slack.members[CHANNEL] = {BOT, ASKER, FIRST}
    faults = iter(["500", "429"])
    slack.fault = lambda method: next(faults, None) if method == "pagerduty" else None
    bot = await serve(config, PAGERDUTY_ROUTING_KEY="test-routing-key")
    thread = await slack.say(SUPERSET)
    ping = await slack.reply_with(f"<@{FIRST}>", thread)
    assert f"<@{FIRST}>" in ping.text and "*Question:*" in ping.text and "analytics" in ping.body
    await bot.kill()
    await bot.start()

    await slack.reply_with("Nobody answered", thread)
    direct = await slack.reply_with("<@U0ONCALL>", channel="D0ONCALL")
    in_thread = [post.text.split()[1] for post in pings(slack) if post is not direct]
    assert in_thread == [f"<@{FIRST}>,", f"<!subteam^{GROUP}>,"]
    await slack.click(direct, "Acknowledge", user="U0ONCALL")
    await slack.reply_with("Acknowledged by <@U0ONCALL>", thread)
    await slack.click(ping, "Resolve", user=FIRST)
    await slack.until(lambda: len(slack.pagerduty) == 3)
    assert [event["event_action"] for event in slack.pagerduty] == ["trigger", "acknowledge", "resolve"]
    assert len({(event["routing_key"], event["dedup_key"]) for event in slack.pagerduty}) == 1
    assert "test-routing-key" not in bot.log.read_text()


async def test_ten_people_make_one_escalation_which_an_owner_answers(slack, serve):
    bot = await serve()
    threads = await asyncio.gather(*(slack.say(SUPERSET, user=f"U0USER{n}", channel=f"C0TEAM{n}") for n in range(10)))
    seconds = [(await slack.replies(thread, 2))[1] for thread in threads]
    (ping,) = pings(slack)
    assert sum(f"/p{ping.thread_ts}|" in post.body for post in seconds) == 9

    where = {"channel": ping.channel, "thread": ping.thread_ts, "mention": False}
    await slack.click(ping, "Choose the pool", user="U0BYSTANDER", option="monitoring")
    await slack.whispered("only an owner", "U0BYSTANDER")
    await slack.say("use monitoring", user="U0BYSTANDER", **where)
    await slack.say("let me look at monitoring first", user=FIRST, **where)
    await bot.idle()
    assert len(slack.said(ping.thread_ts)) == 2

    await slack.say("it should run on the monitoring pool", user=SECOND, **where)
    for thread in threads:
        answer = await slack.reply_with(f"<@{SECOND}> says that the pool is", thread)
        assert "Layer 1" in answer.body and "Show the diff" in answer.controls
    (later,) = await slack.replies(await slack.say(SUPERSET))
    await bot.idle()
    assert "Layer 1" in later.body and pings(slack) == [ping]


async def test_owners_from_codeowners_and_none_at_all(slack, serve, tmp_path):
    repo = shutil.copytree(recorded.CASES / "repo", tmp_path / "repo")
    (repo / "CODEOWNERS").write_text(f"/helm-overrides/{ORDERS}/ @shop/databases\n")
    await serve(recorded.config(repo={"path": str(repo)}, escalation={"codeowners": {"@shop/databases": SECOND}}))

    thread = await slack.say("why is orders-postgres pending on db-orders")
    ping = await slack.reply_with(f"<@{SECOND}>", thread)
    pool = ping.controls["Choose the pool"]["options"][0]["text"]["text"]
    await slack.click(ping, "Choose the pool", user=SECOND, option=pool)
    await slack.reply_with(f"says that the pool is `{pool}`", thread)

    thread = await slack.say("why is trino pending on central")
    await slack.click((await slack.replies(thread))[0], "Page the owner")
    await slack.reply_with("No owner is configured", thread)


async def test_an_owner_who_cannot_be_reached_is_skipped_and_paging_can_start_over(slack, serve):
    config = recorded.config()
    config["clusters"][SUPPLY]["owners"] = [GROUP]
    await serve(config)
    faults = [None, "restricted_action"]
    slack.fault = lambda method: faults.pop(0) if faults and method == "chat.postMessage" else None
    thread = await slack.say(SUPERSET)
    await slack.reply_with("Nobody answered", thread)  # not ten minutes later
    await slack.say("page the owner", thread=thread)
    await slack.reply_with(f"<!subteam^{GROUP}>", thread)


async def test_a_page_is_made_once_acknowledged_resolved_and_then_closed(slack, serve):
    config = recorded.config(slack={"watch_interval_seconds": 0.1})
    bot = await serve(config)
    thread = await slack.say("why is grafana pending on supply")
    (report,) = await slack.replies(thread)
    await slack.click(report, "Page the owner")
    ping = await slack.reply_with(f"<@{FIRST}>", thread)
    await slack.click(report, "Page the owner", user="U0BOB")
    await slack.reply_with("already escalated", thread)
    await slack.say("ack", mention=False, thread=thread, user=FIRST)
    await slack.reply_with("Acknowledged by", thread)
    await slack.click(ping, "Resolve")  # by the asker
    await slack.reply_with(f"Resolved by <@{ASKER}>", thread)
    await slack.click(ping, "Acknowledge", user=SECOND)
    await slack.whispered("already closed", SECOND)
    await bot.idle()
    assert pings(slack) == [ping]


async def test_an_acknowledgement_stops_the_pings(slack, serve, tmp_path):
    bot = await serve()
    thread = await slack.say(SUPERSET)
    ping = await slack.reply_with(f"<@{FIRST}>", thread)
    await slack.click(ping, "Acknowledge", user=FIRST)
    await slack.reply_with("Acknowledged by", thread)
    await bot.stop()

    with contextlib.closing(sqlite3.connect(tmp_path / "whypending.db", isolation_level=None)) as database:
        # The next owner's turn comes while the bot is down. A short wait would race with the click.
        database.execute("UPDATE escalations SET due_at = 0, data = json_set(data, '$.step_at', 0)")
        await bot.start()
        worked_through = "SELECT id FROM escalations WHERE due_at > 0 AND replica IS NULL"
        async with asyncio.timeout(60):
            while not database.execute(worked_through).fetchall():  # noqa: ASYNC110
                await asyncio.sleep(0.05)
    assert pings(slack) == [ping]
