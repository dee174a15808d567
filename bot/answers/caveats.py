"""The notes that qualify a whole answer."""

from collections.abc import Iterable

from bot.diagnosis.context import Scope
from bot.model.diagnosis import Phrase, say
from bot.model.raw import dig, dotted
from bot.scheduler import versions


def limits(scope: Scope) -> Iterable[Phrase]:
    """What this answer could not read, or must not be trusted on."""
    snapshot, release = scope.snapshot, scope.release
    if snapshot.unread:
        yield say("notes.unread", kinds=[f"{kind}: {why}" for kind, why in sorted(snapshot.unread.items())])
    elif scope.has_cluster and (
        absent := [k for k in ("Event", "PersistentVolumeClaim", "Deployment") if not snapshot.knows(k)]
    ):
        yield say("notes.unread", kinds=absent)
    if snapshot.stale_seconds:
        yield say("notes.stale_cache", age=snapshot.stale_seconds)
    if snapshot.minor and not versions.OLDEST <= snapshot.minor <= versions.NEWEST:
        yield say("notes.version", version=snapshot.version, oldest=versions.OLDEST, newest=versions.NEWEST)
    asked = scope.question.namespace
    if asked and scope.name and scope.workloads and all(workload.namespace != asked for workload in scope.workloads):
        yield say("notes.other_namespace", asked=asked, found=scope.workloads[0].namespace)
    if release is None:
        return
    deployer = release.deployer and release.deployer.title
    if release.pinned:
        yield say("sources.pinned", deployer=deployer, revision=release.pinned)
    if release.not_rendered and not release.layers:
        spec = release.deployer.spec if release.deployer else {}
        path = dig(spec, "source", "path") or spec.get("path")
        yield say(
            "sources.not_rendered", deployer=deployer, file=release.declared_in, path=path, why=release.not_rendered
        )
    elif release.not_rendered:
        yield say("notes.not_rendered", why=release.not_rendered)
    if release.rendering and release.rendering.schema_error:
        yield say("notes.schema_error", error=release.rendering.schema_error)
    if release.unread:
        yield say("notes.unread_values", sources=release.unread)
    if release.broken_siblings:
        yield say("notes.broken_siblings", files=release.broken_siblings)
    for values in release.layers:
        if values.encrypted:
            yield say("notes.encrypted", file=values.file)
        for shadowed in values.shadowed:
            yield say("notes.shadowed", key=dotted(shadowed.path), line=shadowed.line, by=shadowed.by, file=values.file)


def surroundings(scope: Scope) -> Iterable[Phrase]:
    """For an answer with no sure cause: a fault of the whole cluster can look like one of the values."""
    pending = len(scope.snapshot.pending) - sum(len(workload.pending) for workload in scope.workloads)
    down = scope.index.down.bit_count()
    if pending or down:
        yield say("notes.context", pending=pending, down=down, nodes=len(scope.snapshot.nodes))
