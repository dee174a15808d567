"""Who may ask what, how often, and what the audit log keeps of it."""

import contextlib
import sqlite3

import pytest

from tests.serve import recorded
from tests.serve.recorded import CENTRAL, GRAFANA, SUPPLY
from tests.slack.fake_slack import ASKER

pytestmark = pytest.mark.timeout(300)


def audited(bot, columns="actor, action, cluster"):
    with contextlib.closing(sqlite3.connect(bot.folder / "whypending.db")) as database:
        return database.execute(f"SELECT {columns} FROM audit").fetchall()


async def test_a_channel_and_a_user_reach_only_their_own_clusters(slack, serve):
    rules = {"channels": {"C0CENTRAL": {"clusters": ["*central*"]}}, "users": {"U0TEMP": {"clusters": []}}}
    bot = await serve(recorded.config(slack=rules))
    refusal = await slack.answer(GRAFANA, channel="C0CENTRAL")
    assert "not open to you" in refusal.text and (refusal.only_for, refusal.thread_ts) == (ASKER, None)
    assert CENTRAL in (await slack.answer("why is grafana pending", channel="C0CENTRAL")).text
    allowed = await slack.answer("why is grafana pending on central", channel="C0CENTRAL")
    refusal = await slack.answer("compare with supply", allowed.thread_ts, channel="C0CENTRAL")
    assert "not open to you" in refusal.text and refusal.thread_ts == allowed.thread_ts

    report = await slack.answer(GRAFANA)
    await slack.click(report, "Check again", user="U0TEMP")
    await slack.whispered("not open to you", "U0TEMP")
    slack.fault = lambda method: "user_not_in_channel" if method == "chat.postEphemeral" else None
    await slack.click(report, "Full report", user="U0TEMP")
    await slack.reply_with("not open to you", channel="D0TEMP")
    await bot.idle()
    assert slack.said(report.thread_ts) == [report]
    assert ("U0TEMP", "denied", SUPPLY) in audited(bot)


async def test_another_organisation_is_shown_nothing(slack, serve):
    bot = await serve()
    report = await slack.answer(GRAFANA)
    await slack.click(report, "Full report", user="U0GUEST", team="T0OTHER")
    slack.shared.add("C0SHARED")
    outsider = await slack.say(GRAFANA, channel="C0SHARED", user="U0GUEST", user_team="T0OTHER")
    refusal = await slack.answer(GRAFANA, channel="C0SHARED")
    assert "shared with another organisation" in refusal.text
    await slack.command(GRAFANA, channel="C0SHARED", user="U0CAT")
    await slack.reply_with("*Diagnosis", channel="D0CAT")
    await bot.idle()
    assert slack.said(report.thread_ts) == [report]
    assert slack.said(outsider) == []
    assert slack.said(channel="C0SHARED") == [refusal]
    assert ("U0GUEST", "denied_external", None) in audited(bot)


async def test_a_click_from_another_workspace_of_the_grid_counts_unless_the_channel_is_shared(slack, serve):
    slack.enterprise = "E0ORG"
    bot = await serve()
    colleague = {"user": "U0FAR", "team": "T0OTHER", "enterprise": {"id": "E0ORG"}}
    inside, shared = await slack.answer(GRAFANA), await slack.answer(GRAFANA, channel="C0LATER")
    slack.shared.add("C0LATER")
    for report in (inside, shared):
        await slack.click(report, "Check again", **colleague)
    await slack.reply_with("No change", inside.thread_ts)
    await bot.idle()
    assert slack.said(shared.thread_ts) == [shared]


async def test_the_rate_limit_is_for_each_user(slack, serve):
    bot = await serve(recorded.config(slack={"questions_per_minute": 3}))
    replies = [await slack.answer(GRAFANA, user=user) for user in ["U0EAGER"] * 4 + ["U0CALM"]]
    assert ["limit of 3" in reply.text for reply in replies] == [False, False, False, True, False]
    assert replies[3].only_for == "U0EAGER"
    assert ("U0EAGER", "rate_limited", SUPPLY) in audited(bot)


async def test_the_audit_log_keeps_a_question_as_text_and_without_its_secrets(slack, serve):
    bot = await serve()
    report = await slack.answer(f"{GRAFANA}'); DROP TABLE audit; -- password=hunter2hunter2")
    assert "*Diagnosis" in report.body
    await bot.idle()
    assert "DROP TABLE" in str(audited(bot, "detail"))
    assert "hunter2" not in str(audited(bot, "*")) + bot.log.read_text()
