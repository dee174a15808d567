"""Compares bot/scheduler with real kube-schedulers on seeded random clusters. A cell is one pod on one node."""

import argparse
import asyncio
import json
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from bot.cluster.sources import Clusters
from bot.config.schema import ClusterConfig
from bot.model.snapshot import Snapshot
from bot.scheduler.filters import Filters
from tests.lab import install, oracle
from tests.lab.controlplane import ControlPlane
from tests.lab.random_cluster import NAMESPACES, RandomCluster


@dataclass
class Outcome:
    cells: int = 0
    rejections: Counter[str] = field(default_factory=Counter)  # by the real scheduler, for each plugin
    differences: list[str] = field(default_factory=list)

    def add(self, label: str, snapshot: Snapshot, real: oracle.Verdicts) -> None:
        for key, nodes in real.items():
            namespace, name = key.split("/")
            verdicts = Filters(snapshot.pods[namespace][name], snapshot).verdicts()
            for node, theirs in nodes.items():
                ours = sorted({rejection.plugin for rejection in verdicts[node]})
                self.cells += 1
                self.rejections.update(theirs)
                if ours != theirs:
                    extra, missed = sorted(set(ours) - set(theirs)), sorted(set(theirs) - set(ours))
                    self.differences.append(f"{label} {key} on {node}: only ours {extra}, only theirs {missed}")


def populate(plane: ControlPlane, cluster: RandomCluster) -> None:
    for name, labels in NAMESPACES.items():
        plane.namespace(name, labels)
    plane.create_all(cluster.nodes + cluster.classes + cluster.storage.objects)
    plane.create_all(cluster.bound + cluster.nominated + cluster.pending)
    for doomed in cluster.terminating + cluster.storage.deleted:  # no kubelet or controller finishes the deletion
        plane.call("DELETE", f"{plane.collection(doomed)}/{doomed['metadata']['name']}")


async def _read(plane: ControlPlane, keep: Path | None) -> Snapshot:
    clusters = Clusters({"lab": ClusterConfig(kubeconfig=str(plane.kubeconfig))})
    try:
        if keep:
            with keep.open("wb") as out:
                await clusters.source("lab").record(out)
        return await clusters.source("lab").snapshot()
    finally:
        await clusters.close()


def compare(version: str, seed: int, outcome: Outcome, pods: int = 60, keep: Path | None = None) -> None:
    """With `keep`, the snapshot and the real verdicts are left in that folder."""
    name = f"v{version}-{seed}"
    with ControlPlane(version) as plane:
        cluster = RandomCluster(seed, plane.minor, pending=pods)
        populate(plane, cluster)
        snapshot = asyncio.run(_read(plane, keep and keep / f"{name}.snapshot.json"))
        real = oracle.verdicts(plane, cluster.pending)
    if keep:
        (keep / f"{name}.verdicts.json").write_text(json.dumps({"pods": real}))
    outcome.add(name, snapshot, real)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run differential", description=__doc__)
    parser.add_argument("versions", nargs="*", default=sorted(install.VERSIONS), metavar="VERSION")
    parser.add_argument("--seed", type=int, default=100, help="the first seed")
    parser.add_argument("--clusters", type=int, default=3, help="for each version")
    parser.add_argument("--pods", type=int, default=100, help="judged on each cluster")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the snapshots and real verdicts here")
    args = parser.parse_args()
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    cells = differences = 0
    for position, version in enumerate(args.versions):
        outcome, first = Outcome(), args.seed + position * args.clusters
        for seed in range(first, first + args.clusters):
            compare(version, seed, outcome, args.pods, args.keep)
        print(*outcome.differences[:20], sep="\n", end="\n" * bool(outcome.differences))
        print(f"{version}: {outcome.cells:,} cells, {len(outcome.differences):,} differences")
        print("  rejected by " + ", ".join(f"{p} {outcome.rejections[p]:,}" for p in oracle.PLUGINS), flush=True)
        cells, differences = cells + outcome.cells, differences + len(outcome.differences)
    print(f"In all: {cells:,} cells, {differences:,} differences")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
