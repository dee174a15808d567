"""What is kept from one commit to the next must be what a fresh look would find."""

import json
import random
import threading

import pytest

from bot.config.repo import RepoConfig
from bot.sources import checkout as checkouts
from bot.sources.discovery import inventory, survey
from bot.sources.repo import Repo
from tests.sources.repos import application, chart, commit, git, repo


def summary(checkout):
    return [
        (
            found.cluster,
            found.name,
            found.install.files,
            found.install.problem,
            checkout.release(found.cluster, found.name).merged,
        )
        for found in checkout.inventory
    ]


def random_file(rng):
    name, cluster = rng.choice(["web", "db"]), rng.choice(["dev", "prod"])
    helm = {"valueFiles": [rng.choice([f"/values/{name}.yaml", "/values/*.yaml"])], "valuesObject": {"n": rng.random()}}
    own = application(name, {"destination": {"name": cluster}, "source": {"path": "charts/app", "helm": helm}})
    root = application("root", {"destination": {"name": cluster}, "source": {"path": "apps"}})
    return rng.choice(
        [
            (f"apps/{name}-{cluster}.yaml", json.dumps(own)),
            (f"apps/{name}-{cluster}.yaml", "not: an Application"),
            (f"values/{name}.yaml", f"{name}: {rng.random()}"),
            (f"helm-overrides/{cluster}/{name}/custom-values.yaml", f"own: {rng.random()}"),
            ("root.yaml", json.dumps(root)),
        ]
    )


@pytest.mark.parametrize("batch", [1, survey.BATCH])
def test_random_commits(tmp_path, monkeypatch, batch):
    rng, root = random.Random(0), tmp_path / "repo"
    commit(root, chart("charts/app"))
    kept, sizes = repo(root), set()
    for number in range(40):
        path, content = random_file(rng)
        removes = (root / path).exists() and rng.random() < 0.3
        if removes:
            git(root, "rm", "-q", path)
        commit(root, {"count": str(number)} | ({} if removes else {path: content}))
        fresh = summary(repo(root).checkout())
        with monkeypatch.context() as patch:
            patch.setattr(survey, "BATCH", batch)
            assert summary(kept.checkout()) == fresh
        sizes.add(len(fresh))
    assert len(sizes) > 3


def test_a_commit_to_an_application_redoes_only_its_batch_and_its_cluster(tmp_path, monkeypatch):
    def release(cluster, name, namespace):
        values = f"helm-overrides/{cluster}/{name}/custom-values.yaml"
        source = {"path": "charts/app", "helm": {"valueFiles": [f"/{values}"]}}
        own = application(name, {"destination": {"name": cluster, "namespace": namespace}, "source": source})
        return {f"apps/{cluster}/{name}.yaml": json.dumps(own), values: "replicas: 1"}

    def noting(module, function, option):
        calls, real = [], getattr(module, function)
        monkeypatch.setattr(module, function, lambda view, **given: calls.append(given[option]) or real(view, **given))
        return calls

    monkeypatch.setattr(survey, "BATCH", 4)
    files = chart("charts/app")
    for number in range(40):
        files |= release(f"c{number % 4}", f"app{number}", "old")
    commit(tmp_path, files)
    kept = repo(tmp_path)
    assert kept.checkout().found("c1", "app1").install.namespace == "old"
    batches, clusters = noting(survey, "_walk_batch", "entries"), noting(inventory, "_match", "cluster")
    commit(tmp_path, release("c1", "app1", "new"))
    assert kept.checkout().found("c1", "app1").install.namespace == "new"
    assert len(list(kept.checkout().inventory)) == 40
    assert clusters == ["c1"] and len(batches) == 1 and len(batches[0]) < 20


def test_a_slow_discovery_holds_nobody_up(tmp_path, monkeypatch):
    own = application("web", {"destination": {"name": "prod"}, "source": {"path": "charts/app"}})
    commit(tmp_path, chart("charts/app") | {"web.yaml": json.dumps(own)})
    may_end, real = threading.Event(), checkouts.discover
    monkeypatch.setattr(checkouts, "discover", lambda *arguments: may_end.wait(30) and real(*arguments))
    monkeypatch.setattr("bot.sources.repo.PATIENCE_SECONDS", 0)
    monkeypatch.setattr("bot.sources.repo.BUSY_SECONDS", 0)
    source = Repo(RepoConfig(path=str(tmp_path)), serving=True)
    first = source.checkout()
    assert first.discovering and first.releases() == {}
    may_end.set()
    assert first.inventory.names == first.releases() == {"prod": ("web",)} and not first.discovering
    may_end.clear()
    commit(tmp_path, {"README.md": ""})
    assert source.checkout() is first
    may_end.set()
