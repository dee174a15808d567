"""`explain` and `snapshot`: the commands that need only a cluster."""

import sys

from msgspec.structs import replace

from bot.cli import output
from bot.cli.options import Flags
from bot.cluster.sources import Clusters
from bot.config.schema import Config
from bot.diagnosis.blockers import describe
from bot.errors import InputError
from bot.inventory.names import nearest
from bot.model.objects import Pod
from bot.model.snapshot import Snapshot
from bot.report.wording import one_line, wording
from bot.scheduler.filters import Filters


def _cluster(name: str | None, flags: Flags) -> tuple[Config, Clusters, str]:
    """The cluster "" is the kubeconfig's current context."""
    config = flags.load()
    if name is None and not flags.names_a_cluster and config.clusters:
        if len(config.clusters) > 1:
            raise InputError(f"choose a cluster with --cluster: {', '.join(config.clusters)}")
        name = next(iter(config.clusters))
    name = next((key for key, cluster in config.clusters.items() if name in cluster.aliases), name or "")
    return config, Clusters({name: flags.cluster(config.clusters.get(name))}), name


def _pods(snapshot: Snapshot, name: str | None, namespace: str | None) -> list[Pod]:
    if name is None:
        return [p for p in snapshot.pending if not p.node and namespace in (None, p.namespace)]
    prefix, _, name = name.removeprefix("pod/").rpartition("/")
    namespace = namespace or prefix or "default"
    pods = snapshot.pods.get(namespace, {})
    if name not in pods:
        near = nearest(name, [pod.key for pod in snapshot.pending] + [pod.key for pod in pods.values()], 3)
        raise InputError(
            one_line(f"there is no pod {name} in {namespace}" + (f"; nearest: {', '.join(near)}" if near else ""))
        )
    return [pods[name]]


async def explain(name: str | None, namespace: str | None, cluster: str | None, flags: Flags) -> None:
    config, clusters, cluster = _cluster(cluster, flags)
    try:
        with output.progress("Reading the cluster"):
            snapshot = await clusters.source(cluster).snapshot()
    finally:
        await clusters.close()
    # A pod that has a node is judged as if it were to be scheduled again.
    verdicts = {
        pod.key: Filters(replace(pod, node=""), snapshot.with_pods(drop=[pod]) if pod.node else snapshot).verdicts()
        for pod in _pods(snapshot, name, namespace)
    }
    if flags.format == "json":
        plugins = {
            key: {n: sorted({r.plugin for r in found}) for n, found in nodes.items()} for key, nodes in verdicts.items()
        }
        output.print_json({"pods": plugins})
        return
    words = wording(config.report.templates)
    for key, nodes in verdicts.items():
        lines = (
            words("inquiry.verdict", node=n, blockers=[(r.plugin, describe(r)) for r in found])
            for n, found in nodes.items()
        )
        output.print_markdown(f"## `{one_line(key)}`\n\n" + "".join(f"- {line}\n" for line in lines) + "\n")
    if not verdicts:
        output.print_markdown(words("inquiry.nothing_unscheduled") + "\n")


async def record(cluster: str | None, flags: Flags) -> None:
    _, clusters, cluster = _cluster(cluster, flags)
    try:
        with output.progress("Reading the cluster"):
            await clusters.source(cluster).record(sys.stdout.buffer)
    finally:
        await clusters.close()
