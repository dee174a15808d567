"""What is kept from one commit to the next must be what a fresh look would find."""

import json
import random
import threading

from bot.config.repo import RepoConfig
from bot.sources import checkout as checkouts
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


def test_random_commits(tmp_path):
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
        assert summary(kept.checkout()) == fresh
        sizes.add(len(fresh))
    assert len(sizes) > 3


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
