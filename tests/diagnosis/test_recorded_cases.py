"""Clusters recorded from real control planes. The expectations are model-labelled, from how each fault was planted."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from bot.app.engine import Engine
from bot.config.repo import RepoConfig
from bot.config.schema import ClusterConfig, Config
from bot.questions.parse import parse
from tests.diagnosis.world import EMPTY_KUBECONFIG, Answer
from tests.lab.install import tool

FOLDER = Path(__file__).parents[1] / "cases"
CASES = {
    case["name"]: case | {"folder": path.parent}
    for path in (FOLDER / "cases.json", *sorted(FOLDER.glob("*/cases.json")))
    for case in json.loads(path.read_text())
}


def ask(case, helm, scratch, kustomize="kustomize"):
    name = (
        case["snapshot"].partition(".")[0]
        if case["group"] == "layouts"
        else re.search(r"[\w-]+-prd-\w+", case["ask"])[0]
    )
    (scratch / "kubeconfig").write_text(EMPTY_KUBECONFIG)
    cluster = ClusterConfig(
        kubeconfig=str(scratch / "kubeconfig"), snapshot=case["snapshot"] and str(case["folder"] / case["snapshot"])
    )

    async def run():
        folder = case.get("repo", "repo")
        repo = folder and RepoConfig(path=str(case["folder"] / folder), helm=helm, kustomize=kustomize)
        config = Config(repo=repo, clusters={name: cluster})
        async with Engine(config, working_tree=True) as engine:
            question = parse(case["ask"], await engine.catalogue())
            return await engine.answer(replace(question, cluster_only="--cluster-only" in case.get("flags", ())))

    return Answer(asyncio.run(run()))


def holds(answer, want):
    assert answer.state in want["state"]
    for either in want["causes"]:
        assert set(either.split("|")) & set(answer.codes)
    assert set(answer.codes) <= {*"|".join(want["causes"]).split("|"), *want["may"]}
    if "layer" in want:
        assert answer.layer in want["layer"]
    if "verified" in want:
        assert answer.verified == want["verified"]
    if "file" in want:
        lines = [c.source.line for c in answer.report.causes if c.source and c.source.file == want["file"]]
        assert set(lines) & set(want["lines"] or lines)
    for key, value in want.get("fix", {}).items():
        if isinstance(value, list):
            assert [{k: t[k] for k in ("key", "value")} for t in answer.changes[key]] == value
        else:
            assert answer.changes[key] == value
    for word in want.get("then", []):
        assert word in " ".join(answer.step.then)
    for word in want.get("mentions", []):
        assert word.lower() in answer.text.lower()
    for words in want.get("avoids", []):
        assert words.lower() not in answer.step.summary.lower()


def needs_no_render(case):
    return case["group"] in ("main", "scheduler", "beyond") or case.get("repo", "repo") is None


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if needs_no_render(case)])
def test_without_helm(name, tmp_path):
    holds(ask(CASES[name], str(tmp_path / "no-helm"), tmp_path), CASES[name]["expect"])


@pytest.mark.parametrize("name", ["selector-at-a-key-the-chart-ignores", "chart-default-merged-into-the-selector"])
def test_without_helm_what_only_a_render_shows_is_not_verified(name, tmp_path):
    answer = ask(CASES[name], str(tmp_path / "no-helm"), tmp_path)
    assert (answer.codes, answer.verified) == (CASES[name]["expect"]["causes"], False)
    assert "this answer is weaker" in answer.text


@pytest.mark.lab
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.get("repo", "repo")])
def test_with_helm(name, tmp_path):
    holds(ask(CASES[name], str(tool("helm")), tmp_path, str(tool("kustomize"))), CASES[name]["expect"])
