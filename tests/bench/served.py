"""Measures a real `whypending serve` process through the Slack stand-in."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from tests.bench.cluster import NAME, App
from tests.lab import install
from tests.serve.process import Bot
from tests.slack.fake_slack import FakeSlack, Post

# What a right report says of each fault. A quick wrong answer must not pass for a result.
EVIDENCE = {
    "selector-key-style": "dedicated: {pool}",
    "taint": "dedicated={pool}:NoSchedule",
    "request-too-large": "24",
    "insufficient-resources": "{pool}",
}
RENDERED = "The chart was rendered with the change"


def question(app: App) -> str:
    return f"why is {app.name} Pending on {NAME}?"


class Served:
    def __init__(self, bot: Bot, slack: FakeSlack) -> None:
        self.bot, self.slack = bot, slack
        self.warm_seconds = 0.0

    def memory(self, field: str = "VmRSS") -> float:
        """In MB."""
        found = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{self.bot.process.pid}/status").read_text())
        return int(found[1]) * 1024 / 1e6

    async def is_warm(self) -> bool:
        return bool(
            re.search(rf'^whypending_cache\w+{{cluster="{NAME}"}} 0.0', (await self.bot.get("/metrics"))[1], re.M)
        )

    async def _ask(self, app: App, user: str) -> tuple[float, float]:
        started = time.perf_counter()
        thread = await self.slack.say(question(app), user=user)
        acknowledged = time.perf_counter()
        report: Post = await self.slack.until(lambda: next((p for p in self.slack.said(thread) if _is_report(p)), None))
        wanted = [EVIDENCE[app.fault].format(pool=app.pool), "0 of 3", *([RENDERED] if app.charted else [])]
        if not all(words in report.body for words in wanted):
            raise AssertionError(f"a wrong report on {app.name} ({app.fault}):\n{report.body}")
        return acknowledged - started, time.perf_counter() - started

    async def one_by_one(self, apps: Sequence[App], requests: Callable[[], int]) -> tuple[list[float], int]:
        """Each answer's seconds, and the most API requests that were made during any one."""
        seconds, most = [], 0
        for number, app in enumerate(apps):
            before = requests()
            seconds.append((await self._ask(app, f"U0ONE{number}"))[1])
            most = max(most, requests() - before)
            await asyncio.sleep(0.1)
        return seconds, most

    async def all_at_once(self, apps: Sequence[App]) -> tuple[list[float], list[float]]:
        """The seconds to each acknowledgement, and to each answer."""
        both = await asyncio.gather(*(self._ask(app, f"U0ALL{number}") for number, app in enumerate(apps)))
        return [ack for ack, _ in both], [answer for _, answer in both]


def _is_report(post: Post) -> bool:
    return "Recommended next step" in post.body


@contextlib.asynccontextmanager
async def served(folder: Path, repo: Path, kubeconfig: Path | str) -> AsyncIterator[Served]:
    await asyncio.to_thread(folder.mkdir)
    config = {"repo": {"path": str(repo), "helm": str(install.tool("helm"))}}
    config["clusters"] = {NAME: {"kubeconfig": str(kubeconfig)}}
    async with FakeSlack() as slack:
        bot = Bot(folder, config, slack.environment("socket"))
        try:
            started = time.perf_counter()
            running = Served(await bot.start(), slack)
            async with asyncio.timeout(600):
                while not await running.is_warm():  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
            running.warm_seconds = time.perf_counter() - started
            yield running
        finally:
            await bot.kill()
