"""The benchmark: `./run bench`. docs/figures.md has its method and its last results. Linux only."""

import argparse
import asyncio
import functools
import gc
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import msgspec

from tests.bench import fleet, repos, setting, storms, talk
from tests.bench.cluster import NAME, App, Cluster, item
from tests.bench.served import Served, question, served
from tests.cluster.fake_api import FakeApi, write_kubeconfig
from tests.lab import install
from tests.lab.controlplane import ControlPlane
from tests.serve.process import COMMAND, clean_environment

Figures = dict[str, float]


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def timed(folder: Path, *command: object, expect: str = "") -> float:
    environment = clean_environment(folder) | {"KUBECACHEDIR": str(folder / "kubectl")}
    started, output = time.perf_counter(), subprocess.PIPE if expect else subprocess.DEVNULL
    done = subprocess.run(list(map(str, command)), stdout=output, stderr=subprocess.PIPE, env=environment, cwd=folder)
    seconds = time.perf_counter() - started
    if done.returncode or (expect and expect.encode() not in done.stdout):
        raise RuntimeError(f"{command} failed: {done.stderr.decode()[-2000:]}{(done.stdout or b'').decode()[:2000]}")
    return seconds


def by_hand(folder: Path, plane: ControlPlane, cluster: Cluster) -> Figures:
    """What a person would type."""
    kubectl = (folder, install.tool("kubectl"), "--kubeconfig", plane.kubeconfig)
    timed(*kubectl, "get", "nodes")  # fills kubectl's discovery cache
    rounds = []
    for app in cluster.broken[:7]:
        pod = next(cluster.pods(app))[2]
        commands = [
            ("get", "pods", "-n", app.namespace, "-o", "wide"),
            ("describe", "pod", pod, "-n", app.namespace),
            ("get", "events", "-n", app.namespace, "--sort-by=.lastTimestamp"),
            ("get", "pvc", "-n", app.namespace),
            ("get", "nodes", "-o", "wide"),
        ]
        rounds.append(sum(timed(*kubectl, *command) for command in commands))
    return {"baseline": median(rounds), "dump": timed(*kubectl, "get", "nodes,pods", "-A", "-o", "json")}


async def rendering(bot: Served, apps: list[App], plain: list[App], requests) -> Figures:
    """Questions that render a release and its fix. This machine's speed drifts, so each is paired with a plain
    `helm template` and with a question about the same fault that renders nothing."""
    helm = (bot.bot.folder, install.tool("helm"), "template", "one", setting.CHART)
    renders, more = [], []
    for app, twin in zip(apps, plain, strict=True):
        renders.append(await asyncio.to_thread(timed, *helm))
        (with_chart, without), _ = await bot.one_by_one([app, twin], requests)
        more.append(with_chart - without)
    return {"render": median(renders), "helm": median(more)}


async def answers(bot: Served, cluster: Cluster, requests) -> Figures:
    """Each question is about a release that has not been asked about. The first is timed apart."""
    gc.freeze()  # collecting the generated cluster stops this process, and so Slack's stand-in, for most of a second
    plain, charted = ([app for app in cluster.broken if app.charted == wanted] for wanted in (False, True))
    first, _ = await bot.one_by_one(plain[:1], requests)
    seconds, most = await bot.one_by_one(plain[1:40], requests)
    rendered = await rendering(bot, charted, plain[90:], requests)
    acks, burst = await bot.all_at_once(plain[40:90])
    return {
        "warm": bot.warm_seconds,
        "first": first[0],
        "median": median(seconds),
        "p95": percentile(seconds, 0.95),
        **rendered,
        "requests": most,
        "ack": percentile(acks, 0.99),
        "burst": max(burst),
        "memory": bot.memory(),
    }


async def on_the_real_server(folder: Path, size: int) -> Figures:
    cluster = Cluster(size)
    repo = setting.write_repo(cluster, folder / "repo")
    with ControlPlane(name=NAME) as plane:
        setting.fill_real(plane, cluster)
        kubeconfig = setting.least_privileged(plane)
        figures = by_hand(folder, plane, cluster)
        ask = (folder, COMMAND, "ask", "--repo", repo, "--kubeconfig", kubeconfig, "--format", "json")
        figures["cold"] = median(timed(*ask, question(app), expect=f'"{app.fault}"') for app in cluster.broken[:3])
        async with served(folder / "serve", repo, kubeconfig) as bot:
            return figures | await answers(bot, cluster, lambda: len(plane.audit()))


async def replace_every_pod(api: FakeApi, cluster: Cluster, generation: int) -> None:
    """One workload in ten passes through Pending."""
    for number, app in enumerate(app for app in cluster.apps if not app.fault):
        for _, namespace, name, content in cluster.pods(app, generation - 1):
            await api.send("DELETED", "pods", namespace, name, content)
        await asyncio.sleep(0)  # lets the server answer other requests
        stages = [("ADDED", True), ("MODIFIED", False)] if number % 10 == 9 else [("ADDED", False)]
        for how, pending in stages:
            for _, namespace, name, content in cluster.pods(app, generation, pending):
                await api.send(how, "pods", namespace, name, content)
    await asyncio.sleep(3)


async def renew_leases(api: FakeApi, cluster: Cluster) -> None:
    """Each kubelet, every ten seconds."""
    leases = [item(cluster.lease(node)) for node in cluster.nodes]
    while True:
        for start in range(100):
            for _, namespace, name, content in leases[start::100]:
                await api.send("MODIFIED", "leases", namespace, name, content)
            await asyncio.sleep(0.1)


async def on_generated_lists(folder: Path, size: int, churn: bool) -> Figures:
    cluster = Cluster(size)
    repo = setting.write_repo(cluster, folder / "repo")
    async with FakeApi() as api:
        setting.fill_fake(api, cluster)
        async with served(folder / "serve", repo, write_kubeconfig(folder / "kubeconfig", api.url, NAME)) as bot:
            kubelets = asyncio.create_task(renew_leases(api, cluster))
            figures = await answers(bot, cluster, lambda: len(api.requests))
            for generation in range(1, 7) if churn else ():
                await replace_every_pod(api, cluster, generation)
                figures[f"memory {generation}"] = bot.memory()
            kubelets.cancel()
            if not await bot.is_warm():
                raise RuntimeError("the cache has lost its watch")
            return figures | {"peak": bot.memory("VmHWM")}


def answer_rows(real: Figures, small: Figures, large: Figures, size: int) -> dict[str, storms.Row]:
    def ms(seconds: float) -> str:
        return f"{seconds * 1000:,.0f} ms"

    def limited(value: float, limit: float, show=ms) -> tuple[str, str, bool]:
        return show(value), show(limit), value <= limit

    times = {
        name: large[key] / small[key] for name, key in (("answer", "median"), ("load", "warm"), ("memory", "memory"))
    }
    memories = [large[key] for key in ("memory", "memory 1", "memory 2")]
    few, many = f"{size:,} nodes", f"{size * 10:,} nodes"
    return {
        f"Slack event to report, {few}, median": limited(real["median"], real["baseline"] / 5),
        f"the same, {many}, p95": limited(large["p95"], real["baseline"]),
        f"more when helm renders, {few}, median": limited(real["helm"], 4 * real["render"]),
        f"last of 50 different questions at once, {many}": limited(large["burst"], 4 * real["baseline"]),
        f"acknowledgement of 50 at once, {few}, p99": limited(real["ack"], 0.3),
        f"the same, {many}": limited(large["ack"], 0.3),
        f"cold `ask`, {few}": limited(real["cold"], real["dump"] / 4, "{:.1f} s".format),
        f"resident memory, {many}, peak": limited(large["peak"], 500, "{:.0f} MB".format),
        "before, and after replacing every pod once and twice": (
            ", ".join(f"{value:.0f}" for value in memories) + " MB",
            "second time within 2%",
            memories[2] <= 1.02 * memories[1],
        ),
        **{
            f"ten times the cluster: {name}": limited(ratio, 12, "{:.1f} times".format) for name, ratio in times.items()
        },
        "API requests during a warm answer, most": limited(max(real["requests"], large["requests"]), 5, str),
    }


def measured(name: str, work) -> Figures:
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        figures = asyncio.run(work(Path(folder)))
    rounded = msgspec.json.encode({key: round(value, 3) for key, value in figures.items()}).decode()
    print(f"{name}: {rounded}; load {os.getloadavg()[0]:.1f}", file=sys.stderr, flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument(
        "--nodes", type=int, default=500, help="of the smaller cluster; the larger has ten times as many"
    )
    real = functools.cache(lambda: measured("real", lambda folder: on_the_real_server(folder, args.nodes)))
    parts = {
        "answers": lambda: answer_rows(
            real(),
            measured("small", lambda folder: on_generated_lists(folder, args.nodes, churn=False)),
            measured("large", lambda folder: on_generated_lists(folder, args.nodes * 10, churn=True)),
            args.nodes,
        ),
        "outage": lambda: storms.outage_rows(args.nodes * 10, args.baseline or real()["baseline"]),
        "storms": lambda: storms.rows(args.nodes * 10),
        "talk": lambda: talk.rows(args.nodes * 10, args.baseline or real()["baseline"]),
        "fleet": fleet.rows,
        "repos": repos.rows,
    }
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="these parts")
    parser.add_argument("--baseline", type=float, metavar="SECONDS", help="of an earlier run, for use with --only")
    args = parser.parse_args()
    print("| measure | result | target | met |\n|---|---|---|---|")
    for part in args.only:
        for name, (got, limit, met) in parts[part]().items():
            print(f"| {name} | {got} | {limit} | {'yes' if met else '**no**'} |", flush=True)


if __name__ == "__main__":
    main()
