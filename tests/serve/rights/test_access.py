"""Who may ask what, how often, and what the audit log keeps of it."""

import contextlib
import sqlite3

import pytest

from tests.serve import recorded
from tests.serve.recorded import CENTRAL, GRAFANA, SUPPLY

pytestmark = pytest.mark.timeout(300)


async def answer(slack, text, **how):
    return (await slack.replies(await slack.say(text, **how)))[0]


def audited(bot, columns="actor, action, cluster"):
    with contextlib.closing(sqlite3.connect(bot.folder / "whypending.db")) as database:
        return database.execute(f"SELECT {columns} FROM audit").fetchall()


async def test_a_channel_and_a_user_reach_only_their_own_clusters(slack, serve):
    rules = {"channels": {"C0CENTRAL": {"clusters": ["*central*"]}}, "users": {"U0TEMP": {"clusters": []}}}
    bot = await serve(recorded.config(slack=rules))
    assert "not open to you" in (await answer(slack, GRAFANA, channel="C0CENTRAL")).text
    assert list((await answer(slack, "why is grafana pending", channel="C0CENTRAL")).controls) == [CENTRAL]
    allowed = await answer(slack, "why is grafana pending on central", channel="C0CENTRAL")
    await slack.say("compare with supply", thread=allowed.thread_ts, channel="C0CENTRAL")
    await slack.reply_with("not open to you", allowed.thread_ts)

    report = await answer(slack, GRAFANA)
    await slack.click(report, "Show the diff", user="U0TEMP")
    await slack.reply_with("not open to you", report.thread_ts)
    await bot.idle()
    assert len(slack.said(report.thread_ts)) == 2
    assert ("U0TEMP", "denied", SUPPLY) in audited(bot)


async def test_another_organisation_is_shown_nothing(slack, serve):
    bot = await serve()
    report = await answer(slack, GRAFANA)
    await slack.click(report, "Full report", user="U0GUEST", team="T0OTHER")
    slack.shared.add("C0SHARED")
    outsider = await slack.say(GRAFANA, channel="C0SHARED", user="U0GUEST", user_team="T0OTHER")
    refusal = await answer(slack, GRAFANA, channel="C0SHARED")
    assert "shared with another organisation" in refusal.text
    await slack.command(GRAFANA, channel="C0SHARED", user="U0CAT")
    await slack.reply_with("*Diagnosis", channel="D0CAT")
    await bot.idle()
    assert slack.said(report.thread_ts) == [report]
    assert slack.said(outsider) == []
    assert slack.said(channel="C0SHARED") == [refusal]
    assert ("U0GUEST", "denied_external", None) in audited(bot)


async def test_the_rate_limit_is_for_each_user(slack, serve):
    bot = await serve(recorded.config(slack={"questions_per_minute": 3}))
    replies = [await answer(slack, GRAFANA, user=user) for user in ["U0EAGER"] * 4 + ["U0CALM"]]
    assert ["limit of 3" in reply.text for reply in replies] == [False, False, False, True, False]
    assert ("U0EAGER", "rate_limited", SUPPLY) in audited(bot)


async def test_the_audit_log_keeps_a_question_as_text_and_without_its_secrets(slack, serve):
    bot = await serve()
    report = await answer(slack, f"{GRAFANA}'); DROP TABLE audit; -- password=hunter2hunter2")
    assert "*Diagnosis" in report.body
    await bot.idle()
    assert "DROP TABLE" in str(audited(bot, "detail"))
    assert "hunter2" not in str(audited(bot, "*")) + bot.log.read_text()
