"""Someone who is limited to some clusters reads no other's name, and cannot tell whether one exists."""

import json
import shutil

import pytest

from tests.serve import recorded
from tests.serve.recorded import CENTRAL, FIRST, ORDERS, SUPPLY
from tests.sources.repos import commit, git

pytestmark = pytest.mark.timeout(300)
LIMITED = "U0TEMP"


async def test_no_reply_names_a_closed_cluster(slack, serve, tmp_path):
    repo = shutil.copytree(recorded.CASES / "repo", tmp_path / "repo")
    commit(repo, {f"helm-overrides/{CENTRAL}/only-there/custom-values.yaml": "replicaCount: 1\n"})
    git(repo, "commit", "--amend", "-qm", f"Copy the values of {CENTRAL} ({CENTRAL.upper()})")
    rules = {"users": {user: {"clusters": ["*supply*"]} for user in (LIMITED, FIRST)}}
    config = recorded.config(repo={"path": str(repo)}, slack=rules)
    config["clusters"][CENTRAL]["aliases"] = ["hq"]
    bot = await serve(config)

    async def reply(text, thread=None, user=LIMITED):
        return await slack.answer(text, thread, user=user)

    copied = "why is contour-internal-0 Pending on supply?"
    theirs = await reply(copied, user="U0ADMIN")
    assert f"`{CENTRAL}`" in theirs.body and f"values of {CENTRAL}" in theirs.body
    on_central = await reply("why is grafana pending on central", user="U0ADMIN")
    await slack.say("page <@U0ADMIN>", thread=on_central.thread_ts, user="U0ADMIN")
    await slack.reply_with("you are needed", on_central.thread_ts)
    barred = await reply(f"page <@{LIMITED}> instead", on_central.thread_ts, user="U0ADMIN")
    assert "is not open to" in barred.text
    before = len(slack.said())

    report = await reply(copied)
    assert "Layer 1" in report.body and "values of [another cluster]" in report.body
    for text in ("why is only-there pending on supply", "why is grafana pending", "what is pending on prd?", "grafana"):
        await reply(text)
    for text in ("compare with k8s", "compare with hq", "what about on central?", "show values"):
        await reply(text, report.thread_ts)
    await slack.say("full report", thread=report.thread_ts, user=LIMITED)
    for text in ("anything pending anywhere?", "has grafana been pending before?", "what incidents did we have?"):
        await reply(text)
    assert "not open" in (await reply("can we drain the platform pool on central?")).text
    assert "not open" in (await reply("timeline", on_central.thread_ts)).text
    assert "that cluster is not open" in (await reply("again", on_central.thread_ts)).text
    await slack.click(on_central, "Full report", user=LIMITED)
    await bot.idle()

    for asking in ("why is grafana Pending on {}?", "who owns {}?"):
        closed, unknown = await reply(asking.format("central")), await reply(asking.format("neptune"))
        assert closed.body.replace("central", "neptune") == unknown.body and "not open" in closed.body

    slack.members["C0OPS"] = {"U0BOT"}
    await slack.click(theirs, "Page the owner", user="U0ADMIN")
    direct = await slack.reply_with("you are needed", channel="D0FIRST")
    await bot.idle()
    readable = [direct, await slack.home(LIMITED), *slack.whispers]
    readable += [post for post in slack.said()[before:] if post.thread_ts != theirs.thread_ts]
    everything = json.dumps([(post.text, post.blocks, post.files) for post in readable])
    assert SUPPLY in everything and CENTRAL not in everything.lower() and ORDERS not in everything
