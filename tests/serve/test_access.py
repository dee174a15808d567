"""Who may ask what, how often, and what the audit log keeps of it."""

import contextlib
import sqlite3

from tests.serve import recorded
from tests.serve.recorded import CENTRAL, GRAFANA, SUPPLY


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
