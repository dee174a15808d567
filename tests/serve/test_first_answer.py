"""The answer in Slack: one screen, edited in place, and with the cluster's history behind it."""

import asyncio
import contextlib
import sqlite3

import pytest

from tests.serve.pages.shop import NAME, NAMESPACE, deployment, node, running_shop
from tests.sources.repos import commit

QUESTION = f"why is cart pending on {NAME}?"
TOLERATION = "tolerations: [{key: dedicated, operator: Equal, value: web, effect: NoSchedule}]\n"


@pytest.fixture
async def shop(tmp_path):
    async with running_shop(tmp_path) as shop:
        yield shop


def above_the_buttons(post):
    blocks = post.blocks[: [block["type"] for block in post.blocks].index("actions")]
    return "\n".join(block["text"]["text"] for block in blocks)


async def test_the_commit_is_added_by_an_edit(slack, serve, shop):
    await shop.set("cart", "pending")
    values = shop.values("cart")
    repo, broken = values.parents[3], values.read_text()
    name = str(values.relative_to(repo))
    commit(repo, {name: f"namespace: {NAMESPACE}\nnodeSelector: {{dedicated: web}}\n{TOLERATION}"})
    guilty = commit(repo, {name: broken})
    await serve(shop.config(slack))
    (report,) = await slack.replies(await slack.say(QUESTION))
    await slack.until(lambda: guilty[:7] in above_the_buttons(report))
    opening = above_the_buttons(report)
    assert len(opening) < 1100
    places = [opening.index(part) for part in ("is down", "*Why:*", "*What changed:*", "*Next:*", "kubectl --context")]
    assert places == sorted(places)
    assert (report.body.count("*Recommended next step*"), slack.calls["chat.postMessage"]) == (1, 1)


async def test_a_watched_report_is_updated_in_place(slack, serve, shop):
    await shop.set("cart", "pending", "pending")
    await serve(shop.config(slack))
    (report,) = await slack.replies(await slack.say(QUESTION))
    await slack.click(report, "Watch")
    await slack.reply_with("Watching `cart`")
    await shop.set("cart", "pending", "ready")
    await slack.until(lambda: "is degraded" in report.text)
    assert len(slack.said(report.thread_ts)) == 2


def relabelled():
    return node(pool="data")


def tainted():
    changed = node()
    changed["spec"]["taints"].append({"key": "maintenance", "effect": "NoSchedule"})
    return changed


def grown():
    neighbour = deployment("search", "ready")
    neighbour[0]["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "16"
    return neighbour


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: [relabelled()], "`web-0` lost the label `dedicated=web`"),
        (lambda: [tainted()], "`web-0` got the taint `maintenance:NoSchedule`"),
        (grown, "`Deployment/search` in `shop` grew from `cpu: 100m` to `cpu: 16`"),
    ],
)
async def test_a_change_of_the_cluster_is_remembered_through_a_restart(slack, serve, shop, change, words):
    await shop.set("search", "ready")
    await shop.set("cart", "ready")
    bot = await serve(shop.config(slack))
    await stored(bot, 1)
    for changed in (*change(), *waiting()):
        await shop.change("MODIFIED", changed)
    await stored(bot, 2)
    await bot.kill()
    await serve(shop.config(slack))
    async with asyncio.timeout(30):
        while words not in (await slack.replies(await slack.say(QUESTION)))[0].body:  # noqa: ASYNC110
            await asyncio.sleep(1)


async def stored(bot, count):
    with contextlib.closing(sqlite3.connect(bot.folder / "whypending.db")) as database:
        async with asyncio.timeout(30):
            while database.execute("SELECT count(*) FROM cluster_changes").fetchone()[0] < count:  # noqa: ASYNC110
                await asyncio.sleep(0.1)


def waiting():
    objects = deployment("cart", "ignored")
    objects[-1]["status"]["conditions"] = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]
    return objects
