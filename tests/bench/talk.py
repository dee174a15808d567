"""The rows about conversation: understanding a message, and a zone's loss. Alone: `python -m tests.bench.talk`."""

import argparse
import asyncio
import json
import subprocess
import sys
import time
from statistics import median

from tests.bench import setting
from tests.bench.cluster import NAME, Cluster
from tests.bench.storms import Row, serving

# In a process of its own, so that the memory is only what the classifier adds to the parser.
UNDERSTANDING = """
import json, time
from pathlib import Path
from bot.questions.parse import parse
from tests.training.examples import CATALOGUE, examples

def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

messages = list(examples())
parse("why is redis Pending on supply?", CATALOGUE)
before, seconds = resident(), []
from bot.questions.understand import understand
understand("help", CATALOGUE, False)
for message in messages:
    started = time.perf_counter()
    understand(message.text, CATALOGUE, message.follow_up)
    seconds.append(time.perf_counter() - started)
print(json.dumps([sorted(seconds), resident() - before]))
"""


def understanding_rows() -> dict[str, Row]:
    done = subprocess.run([sys.executable, "-c", UNDERSTANDING], cwd=setting.ROOT, capture_output=True, check=True)
    seconds, memory = json.loads(done.stdout)
    slow = seconds[len(seconds) * 99 // 100]
    return {
        f"understanding a message, p99 of {len(seconds):,}": (f"{slow * 1000:.1f} ms", "20 ms", slow <= 0.02),
        "memory for understanding": (f"{memory / 1e6:.0f} MB", "150 MB", memory <= 150e6),
    }


async def zone_loss(nodes: int) -> tuple[float, str]:
    """The median of three answers, from the Slack event to the reply."""
    seconds = []
    async with serving(Cluster(nodes)) as (bot, _):
        for number in range(3):
            started = time.perf_counter()
            thread = await bot.slack.say(f"what if we lose zone b on {NAME}?", user=f"U0ZONE{number}")
            answer = (await bot.slack.until(lambda thread=thread: bot.slack.said(thread), 600))[0]
            if "The simulation moved" not in answer.body:
                raise AssertionError(f"a wrong answer on the zone's loss:\n{answer.body}")
            seconds.append(answer.at - started)
    return median(seconds), answer.body.partition("The simulation moved ")[2].partition(".")[0]


def rows(nodes: int, baseline: float) -> dict[str, Row]:
    seconds, moved = asyncio.run(zone_loss(nodes))
    loss = f"{seconds * 1000:,.0f} ms", f"{3 * baseline * 1000:,.0f} ms", seconds <= 3 * baseline
    return {f"a zone's loss, {nodes:,} nodes: {moved}": loss, **understanding_rows()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--baseline", type=float, required=True, metavar="SECONDS", help="of ./run bench")
    given = parser.parse_args()
    for name, (result, target, met) in rows(given.nodes, given.baseline).items():
        print(f"{name}: {result} (target {target}){'' if met else ' MISSED'}")
