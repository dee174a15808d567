"""With no repo, a repo that lacks the name, or one that cannot be fetched, Slack answers from the cluster."""

import asyncio

import pytest

from tests.serve.pages.shop import NAME, running_shop
from tests.sources.repos import commit

QUESTION = f"why is cart pending on {NAME}?"


@pytest.fixture
async def shop(tmp_path):
    async with running_shop(tmp_path) as shop:
        await shop.set("cart", "pending")
        yield shop


async def assert_follow_ups_work(slack, shop, report):
    assert "Deployment/cart" in report.body and "dedicated=web:NoSchedule" in report.body
    await slack.say("why not pool web?", thread=report.thread_ts)
    assert "*Diagnosis" not in (await slack.replies(report.thread_ts, 2))[1].body
    await slack.click(report, "Watch")
    await slack.reply_with("Watching `cart`")
    await shop.set("cart", "ready")
    await slack.reply_with("*Resolved.*")


async def test_with_no_repo(slack, serve, shop):
    config = shop.config(slack)
    del config["repo"]
    await serve(config)
    (report,) = await slack.replies(await slack.say(QUESTION))
    assert "no override file" not in report.body
    await assert_follow_ups_work(slack, shop, report)


async def test_a_name_that_the_repo_lacks_is_said_and_then_diagnosed(slack, serve, shop):
    empty = shop.folder / "empty"
    empty.mkdir()
    await serve(shop.config(slack, repo={"path": str(empty)}))
    (report,) = await slack.replies(await slack.say(QUESTION))
    assert f"no override file found for `cart` on `{NAME}` — is it onboarded?" in report.text.splitlines()[0]
    await assert_follow_ups_work(slack, shop, report)


async def test_git_is_down_at_the_start_and_comes_back(slack, serve, shop):
    remote = shop.folder / "remote"
    bot = await serve(shop.config(slack, repo={"url": f"file://{remote}", "refresh_seconds": 0.2}))
    (report,) = await slack.replies(await slack.say(QUESTION))
    assert "Deployment/cart" in report.body and "could not be cloned" in report.body
    assert await bot.metric("repo_unreadable") == 1

    commit(remote, {f"helm-overrides/{NAME}/cart/custom-values.yaml": shop.values("cart").read_text()})
    async with asyncio.timeout(60):
        while await bot.metric("repo_unreadable"):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    (report,) = await slack.replies(await slack.say(QUESTION))
    assert "custom-values.yaml" in report.body and "could not be cloned" not in report.body
