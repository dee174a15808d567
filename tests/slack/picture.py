"""Draws the demo's first answer as Slack lays it out on a phone, for the README. It needs Chromium on the PATH.

The blocks are the bot's own. The styling only imitates Slack's.
"""

import asyncio
import os
import re
import subprocess
import tempfile
from pathlib import Path

from bot.app.chat import controls
from bot.app.engine import Engine
from bot.cli.example import repo_with_history
from bot.config.repo import RepoConfig
from bot.config.schema import ClusterConfig, Config
from bot.model.question import Question
from bot.paths import EXAMPLE
from bot.report.blocks import Blocks
from tests.lab.install import tool

CLUSTER, WIDTH, HEIGHT = "k8s-supply-prd-ase1", 390, 730
FOLDED_LINES = 2
STYLE = f"""
body {{ margin: 0; padding: 10px 14px; width: {WIDTH - 28}px; font: 14.5px/1.42 Lato, sans-serif; color: #1d1c1d }}
p {{ margin: 0 0 8px }} small {{ color: #616061 }} a {{ color: #1264a3 }} hr {{ border: 0; border-top: 1px solid #ddd }}
code, pre {{ font: 11.5px monospace; background: #f6f6f6; border: 1px solid #ddd; border-radius: 3px; padding: 1px }}
code {{ color: #c01343; overflow-wrap: anywhere }} pre {{ white-space: pre-wrap; margin: 4px 0 8px; padding: 6px }}
button {{ font: bold 13px Lato, sans-serif; background: #fff; border: 1px solid #bbb; border-radius: 4px;
          padding: 5px 9px; margin: 0 6px 6px 0 }}
"""


def html_of(text):
    text = re.sub(r"<(http[^|]*)\|([^>]*)>", r"<a>\2</a>", text)
    text = re.sub(r"\n?```\n(.*?)\n```", r"<pre>\1</pre>", text, flags=re.DOTALL)
    text = re.sub(r"(?m)^\*(.+?)\*", r"<b>\1</b>", text)
    return re.sub(r"`([^`]*)`", r"<code>\1</code>", text).replace("\n", "<br>")


def page(blocks):
    parts = ["<p><b>on-call</b><br><a>@whypending</a> why is contour-internal-0 Pending on supply?</p><hr>"]
    parts.append("<b>whypending</b> <small>APP</small>")
    for block in blocks:
        if block["type"] == "actions":
            parts += [f"<button>{element['text']['text']}</button>" for element in block["elements"]]
        elif block.get("expand"):
            parts.append(f"<p>{html_of(block['text']['text'])}</p>")
        elif block["type"] == "section":
            shown = "\n".join(block["text"]["text"].splitlines()[:FOLDED_LINES])
            parts.append(f"<p>{html_of(shown)}<br><a>See more</a></p>")
            break
    return f"<meta charset=utf-8><style>{STYLE}</style>{''.join(parts)}"


async def answer(folder):
    repo = RepoConfig(path=str(repo_with_history(folder / "repo")), helm=str(tool("helm")))
    cluster = ClusterConfig(snapshot=str(EXAMPLE / f"clusters/{CLUSTER}.json.gz"), context="supply")
    question = Question("pending", "contour-internal-0", CLUSTER)
    async with Engine(Config(repo=repo, clusters={CLUSTER: cluster})) as engine:
        report = await engine.answer(question)
    return Blocks().report(report, controls.for_report(question, report))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "answer.html")
        source.write_text(page(asyncio.run(answer(Path(scratch))).blocks))
        quiet = "headless disable-gpu no-first-run disable-background-networking disable-component-update disable-sync"
        flags = [*quiet.split(), "hide-scrollbars", "force-device-scale-factor=2", f"user-data-dir={scratch}/profile"]
        flags += [f"window-size={WIDTH},{HEIGHT}", f"screenshot={Path(__file__).parents[2] / 'docs/answer.png'}"]
        flags += ["no-sandbox"] * (os.geteuid() == 0)
        subprocess.run(["chromium", *(f"--{flag}" for flag in flags), source.as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    main()
