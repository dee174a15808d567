"""Whole escalations, while Slack, PagerDuty, the database and the API server fail at random and the bot is killed."""

import asyncio
import contextlib
import os
import random
import sqlite3
import time
from collections import Counter

import psycopg
import pytest

from bot.store.tables import metadata
from tests.cluster.fake_api import refusal
from tests.serve.pages.shop import NAME, PAGERDUTY, pings
from tests.serve.postgres import postgres
from tests.serve.recorded import FIRST, SECOND
from tests.slack.fake_slack import ASKER, BOT

SEED = int(os.environ.get("WHYPENDING_TEST_SEED", "1"))
RELEASES = ("basket", "checkout", "invoices", "payments", "reviews", "search")
STORM_SECONDS = 30
SLACK_FAULTS = ("500", "500-after", "drop-after", "429", "token_revoked")


@contextlib.contextmanager
def sqlite_database(folder):
    def switch(down):
        with contextlib.closing(sqlite3.connect(folder / "bot.db", timeout=60)) as database:
            for table, verb in ((table, verb) for table in metadata.tables for verb in ("INSERT", "UPDATE")):
                refuse = f"TRIGGER {table}_{verb} BEFORE {verb} ON {table} BEGIN SELECT RAISE(ABORT, 'full'); END"
                database.execute(f"CREATE {refuse}" if down else f"DROP TRIGGER {table}_{verb}")

    yield "sqlite:///bot.db", switch


@contextlib.contextmanager
def postgresql_database(_):
    with postgres() as url, psycopg.connect(url, autocommit=True) as admin:

        def switch(down):
            admin.execute(f"ALTER DATABASE bot ALLOW_CONNECTIONS {not down}")
            if down:
                admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'bot'")

        admin.execute("CREATE DATABASE bot")
        yield url.removesuffix("postgres") + "bot", switch


class Storm:
    """Each part fails and returns on a seeded schedule of its own."""

    def __init__(self, slack, shop, bots, switch_database):
        self.slack, self.shop, self.bots, self.switch_database = slack, shop, bots, switch_database
        self.ends = time.monotonic() + STORM_SECONDS
        self.down, self.outages, self.chance = set(), Counter(), random.Random(SEED)
        slack.fault = self.fault

    def fault(self, method):
        if method == "pagerduty":
            return self.chance.choice(("503", "429", "500-after")) if "pagerduty" in self.down else None
        return self.chance.choice(SLACK_FAULTS) if "slack" in self.down else None

    async def rage(self, part):
        chance = random.Random(f"{SEED} {part}")
        while True:
            await asyncio.sleep(chance.uniform(5, 9) if part == "process" else chance.uniform(2, 8))
            if time.monotonic() > self.ends and self.outages[part]:
                return
            self.outages[part] += 1
            if part == "process":
                await chance.choice(self.bots).kill()
                continue
            await self.switch(part, down=True)
            await asyncio.sleep(chance.choice((1, 2, 4, 11)))  # the longest outlasts a lease
            await self.switch(part, down=False)

    async def switch(self, part, down):
        async def refuse(_):
            return refusal(503)

        self.down ^= {part}
        if part == "database":
            await asyncio.to_thread(self.switch_database, down)
        elif part == "cluster":
            self.shop.break_down(refuse if down else None)


async def restart_for_ever(bot):
    while True:
        await bot.process.wait()
        await asyncio.sleep(0.5)
        await bot.spawn("serve")


async def live_through(slack, shop, name, delay):
    """Is paged for, seems to recover without doing so, and then recovers. Returns the thread and that moment."""
    chance = random.Random(f"{SEED} {name}")
    await asyncio.sleep(delay)
    post = slack.write(f"<@{BOT}> why is {name} pending on {NAME}?")
    for message in (post, slack.write(f"<@{BOT}> page the owner", thread=post.ts)):
        while not await slack.deliver(slack.event(message, "app_mention"), timeout=3):  # noqa: ASYNC110
            await asyncio.sleep(0.3)

    def is_fully_paged():
        in_slack = [ping for ping in pings(slack) if f"`{name}`" in ping.text]
        return len(in_slack) >= 3 and any(name in summary for summary in slack.alerts().values())

    await slack.until(lambda: pings(slack, post.ts), 200)
    await shop.set(name, *chance.choice([(), ("crashing", "crashing"), ("ready", "crashing")]))
    await asyncio.sleep(3)
    await slack.until(is_fully_paged, 200)
    ready_at = time.perf_counter()
    await shop.set(name, "ready", "ready")
    await slack.until(lambda: any("has recovered" in reply.text for reply in slack.said(post.ts)), 200)
    return post.ts, ready_at


@pytest.mark.lab
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("database", "replicas"), [(sqlite_database, 1), (postgresql_database, 2)])
async def test_every_page_arrives_once_and_none_is_closed_early(slack, serve, shop, tmp_path, database, replicas):
    for name in RELEASES:
        await shop.set(name, "pending", "pending")
    slack.members["C0OPS"] = {BOT, ASKER, FIRST}
    with database(tmp_path) as (url, switch):
        config = shop.config(slack, wait=1.5, hold=1)
        bots = [await serve(config, "http", WHYPENDING_DATABASE_URL=url, **PAGERDUTY) for _ in range(replicas)]
        storm = Storm(slack, shop, bots, switch)
        supervisors = [asyncio.create_task(restart_for_ever(bot)) for bot in bots]
        try:
            async with asyncio.TaskGroup() as group:
                for part in ("slack", "pagerduty", "database", "cluster", "process"):
                    group.create_task(storm.rage(part))
                lives = [group.create_task(live_through(slack, shop, name, 2 * n)) for n, name in enumerate(RELEASES)]
            await slack.until(lambda: not slack.alerts(), 120)
            for bot in bots:
                await bot.idle()
        finally:
            for supervisor in supervisors:
                supervisor.cancel()
            await asyncio.gather(*supervisors, return_exceptions=True)
            for bot in bots:
                await bot.kill()

    assert max(Counter((post.channel, post.thread_ts, post.text) for post in slack.said()).values()) == 1
    for name, life in zip(RELEASES, lives, strict=True):
        thread, ready_at = life.result()
        reached = sorted((ping.channel, ping.text.split()[1]) for ping in pings(slack) if f"`{name}`" in ping.text)
        assert reached == [("C0OPS", f"<@{FIRST}>,"), ("C0OPS", f"<@{SECOND}>,"), ("D0SECOND", f"<@{SECOND}>,")]
        assert all(post.at > ready_at for post in slack.said(thread) if "has recovered" in post.text)

        (key,) = {
            event["dedup_key"] for event in slack.pagerduty if name in event.get("payload", {}).get("summary", "")
        }
        events = [event for event in slack.pagerduty if event["dedup_key"] == key]
        # PagerDuty folds a repeated trigger into the open alert, but one after a resolve would page again.
        assert [event["event_action"] for event in events] == sorted((e["event_action"] for e in events), reverse=True)
        assert all(event["at"] > ready_at for event in events if event["event_action"] == "resolve")
