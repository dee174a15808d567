"""The rows about a bot under strain. Alone: `python -m tests.bench.storms`. Linux only."""

import argparse
import asyncio
import contextlib
import gc
import itertools
import os
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path
from statistics import median

from tests.bench import setting
from tests.bench.cluster import NAME, App, Cluster, item
from tests.bench.served import Served, question, served
from tests.cluster.fake_api import FakeApi, write_kubeconfig

Row = tuple[str, str, bool]  # the result, the target, and whether it is met
PAIRS = 15
WATCHES = 200
IDLE_SECONDS = 35  # more than three watch intervals


@contextlib.asynccontextmanager
async def serving(cluster: Cluster) -> AsyncIterator[tuple[Served, FakeApi]]:
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        folder = Path(name)
        repo = setting.write_repo(cluster, folder / "repo")
        async with FakeApi() as api:
            setting.fill_fake(api, cluster)
            async with served(folder / "serve", repo, write_kubeconfig(folder / "kubeconfig", api.url, NAME)) as bot:
                gc.freeze()  # a collection here would stop Slack's stand-in
                yield bot, api


async def report(bot: Served, text: str, user: str):
    thread = await bot.slack.say(text, user=user)
    return await bot.slack.until(lambda: next((p for p in bot.slack.said(thread) if "*Diagnosis" in p.body), None), 600)


async def timed(bot: Served, app: App) -> float:
    started = time.perf_counter()
    answer = await report(bot, question(app), f"U0{app.name[-6:].upper()}")
    if app.name not in answer.text or "0 of 3" not in answer.body:
        raise AssertionError(f"a wrong report on {app.name}:\n{answer.body}")
    return answer.at - started


async def whole_cluster(nodes: int) -> float:
    """The median of three answers about everything that is Pending in an outage."""
    seconds = []
    async with serving(Cluster(nodes, outage=True)) as (bot, _):
        for number in range(3):
            started = time.perf_counter()
            answer = await report(bot, f"what is pending on {NAME}?", f"U0WHOLE{number}")
            if "unreachable" not in answer.body and "not ready" not in answer.body.lower():
                raise AssertionError(f"a wrong report on the outage:\n{answer.body}")
            seconds.append(answer.at - started)
    return median(seconds)


def outage_rows(nodes: int, baseline: float) -> dict[str, Row]:
    small, large = (asyncio.run(whole_cluster(size)) for size in (nodes // 10, nodes))
    return {
        f"whole-cluster answer, {nodes:,} nodes, a zone lost, {2 * nodes:,} pods Pending": (
            f"{large * 1000:,.0f} ms",
            f"{3 * baseline * 1000:,.0f} ms",
            large <= 3 * baseline,
        ),
        "that outage, against one a tenth of its size": (f"{large / small:.1f} times", "12 times", large <= 12 * small),
    }


async def light_question(nodes: int) -> Row:
    """Each release is asked about once. Those with the same fault are paired: one when idle, one in the storm."""
    cluster = Cluster(nodes, outage=True)
    apps = sorted((app for app in cluster.broken if not app.charted), key=lambda app: app.fault)
    pairs = [pair for pair in zip(apps[::2], apps[1::2], strict=False) if pair[0].fault == pair[1].fault]
    async with serving(cluster) as (bot, _):
        started = time.perf_counter()
        await report(bot, f"what is pending on {NAME}?", "U0HEAVY")
        heavy_seconds = time.perf_counter() - started
        idle, strained = [], []
        for number, (one, other) in enumerate(pairs[:: len(pairs) // PAIRS][:PAIRS]):
            idle.append(await timed(bot, one))
            heavy = asyncio.create_task(report(bot, f"what is pending on {NAME}?", f"U0HEAVY{number}"))
            await asyncio.sleep(0.6 * heavy_seconds * (number + 1) / PAIRS)  # so that each phase of it is met
            if not heavy.done():
                strained.append(await timed(bot, other))
            await heavy
    ratio = median(strained) / median(idle)
    times = f"{median(strained) * 1000:.0f} ms against {median(idle) * 1000:.0f}; slowest {max(strained) * 1000:.0f}"
    return f"{ratio:.1f} times its idle time ({times})", "3 times", ratio <= 3


def cpu_seconds(bot: Served) -> float:
    """Its own and its children's."""
    fields = Path(f"/proc/{bot.bot.process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


async def idle_watches(nodes: int) -> Row:
    """The kubelets renew their leases meanwhile. A read is any request but a watch or the cache's heartbeat."""
    cluster = Cluster(nodes)
    apps = itertools.cycle(app for app in cluster.broken if not app.charted)
    async with serving(cluster) as (bot, api):
        for number in range(WATCHES):
            answer = await report(bot, question(next(apps)), f"U0WATCH{number}")
            await bot.slack.click(answer, "Watch", user=f"U0WATCH{number}")
            await bot.slack.reply_with("Watching", answer.thread_ts)
        await bot.bot.idle()
        started, used, requests = time.perf_counter(), cpu_seconds(bot), len(api.requests)
        kubelets = itertools.cycle(cluster.nodes)
        while time.perf_counter() - started < IDLE_SECONDS:
            for node in itertools.islice(kubelets, max(1, nodes // 100)):
                await api.send("MODIFIED", "leases", *item(cluster.lease(node))[1:])
            await asyncio.sleep(0.1)
        share = (cpu_seconds(bot) - used) / (time.perf_counter() - started)
        reads = sum("watch" not in r.query and r.path not in ("/apis", "/version") for r in api.requests[requests:])
    return f"{share:.1%} of a core, {reads} reads", "under 5%, no reads", share < 0.05 and reads == 0


def rows(nodes: int) -> dict[str, Row]:
    """`nodes` is the size of the cluster with the outage. The watched one has a tenth of that."""
    return {
        "light question during a 10,000-pod outage": asyncio.run(light_question(nodes)),
        f"{WATCHES} idle watches": asyncio.run(idle_watches(max(nodes // 10, 50))),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    for name, (result, target, met) in rows(parser.parse_args().nodes).items():
        print(f"| {name} | {result} | {target} | {'yes' if met else '**no**'} |")
