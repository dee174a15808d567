"""A fleet's benchmark: `python -m tests.bench.fleet`. Linux only.

One `whypending serve` process watches 100 contexts. They all lead, over TLS, to one real API server with 10 nodes and
300 pods, so the bot's connections, caches and memory are those of 100 small clusters.
"""

import argparse
import asyncio
import json
import re
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from tests.bench import setting
from tests.bench.cluster import Cluster
from tests.bench.served import Served
from tests.lab.controlplane import ControlPlane
from tests.serve.process import COMMAND, Bot, clean_environment
from tests.slack.fake_slack import FakeSlack

OPEN_FILES = 1024
MOST_MB = 500
Rows = dict[str, tuple[str, str, bool]]


def _write_config(plane: ControlPlane, folder: Path, names: list[str]) -> dict:
    kubeconfig = json.loads(setting.least_privileged(plane).read_text())
    context = kubeconfig["contexts"][0]["context"]
    kubeconfig["contexts"] = [{"name": name, "context": context} for name in names]
    (folder / "fleet").write_text(json.dumps(kubeconfig))
    return {"clusters": {name: {"kubeconfig": str(folder / "fleet")} for name in names}}


async def _start_limited(bot: Bot) -> None:
    """The bot inherits this process's soft limit."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, before[1]))
    try:
        await bot.start()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


async def _is_answered(slack: FakeSlack, cluster: str, workload: str, user: str) -> bool:
    thread = await slack.say(f"what is pending on {cluster}?", user=user)
    try:
        return bool(await slack.reply_with(workload, thread))
    except AssertionError:
        return False


async def _serve(folder: Path, config: dict, workload: str) -> tuple[int, float, float]:
    """How many clusters were answered for, the peak memory in MB, and the seconds until every cache was warm."""
    names = list(config["clusters"])
    async with FakeSlack() as slack:
        bot, started = Bot(folder, config, slack.environment("socket")), time.perf_counter()
        try:
            await _start_limited(bot)
            async with asyncio.timeout(600):
                while len(re.findall(r"cache_age_seconds\S+ 0.0\n", (await bot.get("/metrics"))[1])) < len(names):  # noqa: ASYNC110
                    await asyncio.sleep(0.5)
            warm = time.perf_counter() - started
            answers = [await _is_answered(slack, name, workload, f"U0N{n}") for n, name in enumerate(names)]
            return sum(answers), Served(bot, slack).memory("VmHWM"), warm
        finally:
            await bot.kill()


async def _refusal(folder: Path, config: dict) -> str:
    """What `serve` says under a low hard limit, if it exits with status 2."""
    (folder / "whypending.yaml").write_text(json.dumps(config))
    async with FakeSlack() as slack:
        command = ["timeout", "60", "prlimit", f"--nofile={OPEN_FILES}", COMMAND, "serve"]
        variables = clean_environment(folder) | slack.environment("socket") | {"WHYPENDING_PORT": "0"}
        done = await asyncio.to_thread(subprocess.run, command, cwd=folder, env=variables, capture_output=True)
    return done.stderr.decode() if done.returncode == 2 else ""


def rows(clusters: int = 100) -> Rows:
    """Each measure's result, its target, and whether that is met."""
    cluster = Cluster(10, plain=1, charted=0)
    with tempfile.TemporaryDirectory() as scratch, ControlPlane() as plane:
        setting.fill_real(plane, cluster)
        config = _write_config(plane, Path(scratch), [f"fleet-{n:03}" for n in range(clusters)])
        answered, memory, warm = asyncio.run(_serve(Path(scratch), config, cluster.broken[0].name))
        needed = re.search(rf"needs (\d+) open files.* {OPEN_FILES}", asyncio.run(_refusal(Path(scratch), config)))
    fleet = f"{clusters} small clusters"
    return {
        f"{fleet} under a soft limit of {OPEN_FILES:,} open files": (
            f"{answered} answer; warm in {warm:.0f} s",
            "all answer",
            answered == clusters,
        ),
        f"{fleet}: peak memory": (f"{memory:.0f} MB", f"under {MOST_MB} MB", memory < MOST_MB),
        f"{fleet} under a hard limit of {OPEN_FILES:,}": (
            f"refused: needs {needed[1]}" if needed else "not refused",
            "refused, with the figure",
            bool(needed),
        ),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, default=100)
    found = rows(parser.parse_args().clusters)
    for name, (result, target, met) in found.items():
        print(f"| {name} | {result} | {target} | {'met' if met else 'MISSED'} |")
    return 0 if all(met for *_, met in found.values()) else 1


if __name__ == "__main__":
    raise SystemExit(main())
