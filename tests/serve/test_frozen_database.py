"""A database that takes a query and never answers does not keep the bot from stopping."""

import asyncio
import contextlib
import os
import signal

import psycopg
import pytest

from tests.serve.postgres import postgres
from tests.slack.fake_slack import BOT


@contextlib.contextmanager
def frozen(url):
    """Suspends the server's process for each connection that is open."""
    others = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
    with psycopg.connect(url) as connection:
        pids = [pid for (pid,) in connection.execute(others)]
    assert pids
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@pytest.mark.lab
async def test_a_stop_gives_up_and_says_so(slack, serve):
    with postgres() as url:
        bot = await serve(WHYPENDING_DATABASE_URL=url)
        with frozen(url):
            question = slack.write(f"<@{BOT}> why is grafana pending on supply?", "C0TEAM", "U0USER")
            assert not await slack.deliver(slack.event(question, "app_mention"), timeout=2)  # so Slack sends it again
            assert await asyncio.wait_for(bot.stop(), 120) == 1
    assert "could not stop in order" in bot.log.read_text()
