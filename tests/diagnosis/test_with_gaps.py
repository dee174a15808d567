"""Seeded: whatever is missing from a recorded cluster or odd in the values, there is an answer and no traceback."""

import asyncio
import copy
import gzip
import json
import os
import random
import shutil
from pathlib import Path

import msgspec
import pytest
import yaml

from bot.answers.subject import check
from bot.app.engine import Engine
from bot.config.repo import RepoConfig
from bot.config.schema import ClusterConfig, Config
from bot.errors import InputError
from bot.model.question import Inquiry, Question, WhatIf
from bot.model.raw import dig, walk
from bot.report.markdown import markdown

FOLDER = Path(__file__).parents[1] / "cases"
CLUSTERS = [f"k8s-{name}-prd-ase1" for name in ("supply", "central", "batch", "data", "legacy")]
ODD = [None, "", "x", 0, True, [], {}, ["x"], {"x": None}, "{{ .Values.x }}", 1.5, [None], [{}]]
INQUIRIES = [
    Inquiry("why_not", "platform"),
    Inquiry("diff"),
    Inquiry("what_if", what_if=WhatIf({"cpu": "1"}, add_nodes=1)),
]


def thinned(document, rng):
    gone = set(rng.sample(document["kinds"], rng.randrange(4))) - {"Node", "Pod"}
    document["kinds"] = [kind for kind in document["kinds"] if kind not in gone]
    document["items"] = [item for item in document["items"] if item["kind"] not in gone and rng.random() > 0.05]
    for item in document["items"]:
        paths = [path for path, _ in walk(item) if isinstance(path[-1], str) and path[0] in ("spec", "status")]
        for path in rng.sample(paths, min(len(paths), rng.randrange(3))):
            if isinstance(parent := dig(item, *path[:-1]), dict):
                parent.pop(path[-1], None)
    return document


def spoil(path, rng):
    values = yaml.safe_load(path.read_text())
    key = rng.choice([key for key, _ in walk(values)])
    dig(values, *key[:-1])[key[-1]] = copy.deepcopy(rng.choice(ODD))
    path.write_text(yaml.safe_dump(values))


@pytest.mark.parametrize("seed", range(int(os.environ.get("WHYPENDING_SEEDS", 5))))
def test_there_is_always_an_answer(seed, tmp_path):
    rng, cluster = random.Random(seed), CLUSTERS[seed % len(CLUSTERS)]
    document = thinned(json.loads(gzip.decompress((FOLDER / f"{cluster}.json.gz").read_bytes())), rng)
    (tmp_path / "cluster.json").write_text(json.dumps(document))
    repo = shutil.copytree(FOLDER / "repo", tmp_path / "repo")
    files = sorted(repo.glob(f"helm-overrides/{cluster}/*/custom-values.yaml"))
    for path in rng.sample(files, len(files) // 2):
        spoil(path, rng)
    config = Config(
        repo=RepoConfig(path=str(repo)), clusters={cluster: ClusterConfig(snapshot=str(tmp_path / "cluster.json"))}
    )

    async def run():
        reports = []
        async with Engine(config) as engine:
            reports.append(await engine.answer(Question("cluster", None, cluster)))
            for path in files:
                question = Question(rng.choice(["pending", "wrong_node", "pvc"]), path.parent.name, cluster)
                try:
                    reports.append(await engine.answer(question))
                    evidence = rng.choice([await engine.read(cluster), (None, "unread")])
                    reports.append(check(config, await engine.checkout(), cluster, question.release, *evidence))
                    assert (await engine.inquire(question, rng.choice(INQUIRIES))).lines
                except InputError as error:
                    assert error.file == str(path.relative_to(repo))
        return reports

    for report in asyncio.run(run()):
        assert markdown(report)
        step = json.loads(msgspec.json.encode(report))["next_step"]
        if step and step["verified"]:
            assert step["layer"] == 1 and step["changes"]
