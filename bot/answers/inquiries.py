"""Follow-ups that need the cluster or the repo."""

import json

from msgspec.structs import replace

from bot import redact
from bot.answers import release, whole_cluster
from bot.answers.ahead import places
from bot.answers.investigation import Investigation
from bot.diagnosis.context import Scope
from bot.model import podspec
from bot.model.diagnosis import Diagnosis, Phrase, say
from bot.model.node_index import union
from bot.model.question import Inquiry, WhatIf
from bot.model.raw import Raw, dotted, walk
from bot.model.report import Detail
from bot.remedies import what_if
from bot.remedies.merge import Merger
from bot.report import rows
from bot.report.markdown import columns
from bot.report.wording import Worded, Wording, one_line, wording
from bot.sources.helm_values.keys import scheduling_values

MOST_ROWS = 40
_CLASS_FIELDS = ("provisioner", "volumeBindingMode")
_SCHEDULING_FIELDS = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints", "priorityClassName")


def answer(found: Investigation, inquiry: Inquiry) -> Detail:
    words = wording(found.config.report.templates)

    def lines(*phrases: Phrase, code: str = "") -> Detail:
        return Detail(tuple(map(words.sentence, phrases)), code)

    if inquiry.kind == "compare":
        return _compare(words, found, inquiry.subject, inquiry.release)
    if found.snapshot is None and inquiry.kind not in ("values", "path", "diff"):
        return lines(say("inquiry.no_cluster", why=found.unreachable))
    scope = found.scope()
    if inquiry.kind in ("why_not", "what_if"):
        merger = Merger(scope if scope.name else replace(scope, workloads=tuple(whole_cluster.troubled(scope)[:1])))
        examined = [one for one in release.examine(merger) if one.context.workload.key in merger.drifts]
        if not examined:
            return lines(say("inquiry.no_workload"))
        if inquiry.kind == "why_not":
            return lines(*what_if.why_not(examined[0].context, inquiry.subject))
        return lines(*what_if.what_if(merger, examined, inquiry.what_if or WhatIf()))
    if inquiry.kind == "pods":
        return _pods(words, scope)
    if inquiry.kind == "classes":
        classes = sorted(scope.snapshot.all("StorageClass"), key=lambda one: one.name)
        cells = [[one_line(c.name), *(one_line(c.spec.get(key, "-")) for key in _CLASS_FIELDS)] for c in classes]
        said = say("inquiry.classes", count=len(cells), read=scope.snapshot.knows("StorageClass"))
        return lines(said, code=columns([["NAME", "PROVISIONER", "BINDING"], *cells]) if cells else "")
    if inquiry.kind == "nodes":
        return _nodes(words, found, inquiry.subject)
    diagnosis = found.diagnosis()
    match inquiry.kind:
        case "events":
            events = [rows.event(event, scope.snapshot.now) for event in diagnosis.events[:MOST_ROWS]]
            text = "\n".join(f"{e.age} ago  {e.reason}  {e.object}: {e.message}" for e in events)
            return lines(say("inquiry.events", count=len(events), read=scope.snapshot.knows("Event")), code=text)
        case "values":
            text = "\n".join(f"line {v.line}  {one_line(v.key)}: {one_line(v.value)}" for v in diagnosis.values)
            return lines(
                say("inquiry.values", count=len(diagnosis.values), file=found.release and found.release.file), code=text
            )
        case "path":
            path = rows.decisions(words, diagnosis.decisions)
            return Detail((words("inquiry.path"), *(f"{d.check}: {d.observed} → {d.branch}" for d in path)))
    return _diff(words, found, diagnosis)


def _nodes(words: Wording, found: Investigation, place: str) -> Detail:
    """Those of the place that was named, with one node's labels; else those that the report would list first."""
    scope = found.scope()
    named = union(places.meant(scope, place).values()) if place else 0
    infos = scope.snapshot.infos(named)[:MOST_ROWS] if named else [info for info, _ in found.diagnosis().nodes]
    listed = [rows.node(info, scope.pools.name_of(info.node)) for info in infos]
    taints = [one_line(", ".join(map(str, info.node.taints)), 120) or "-" for info in infos]
    cells = [[n.name, n.status, n.pool, n.zone, n.free, own] for n, own in zip(listed, taints, strict=True)]
    text = columns([["NAME", "STATUS", "POOL", "ZONE", "FREE", "TAINTS"], *cells])
    if named and len(infos) == 1:
        text += "\n\n" + "\n".join(one_line(f"{key}={value}") for key, value in sorted(infos[0].node.labels.items()))
    return Detail(
        (words("inquiry.nodes", shown=len(listed), count=len(scope.snapshot.nodes), named=bool(named)),), text
    )


def _pods(words: Wording, scope: Scope) -> Detail:
    """The pods, their claims, and the parts of each template that scheduling reads."""
    own = scope.workloads if scope.name else whole_cluster.troubled(scope)[:MOST_ROWS]
    pods = sorted((pod for workload in own for pod in workload.pods), key=lambda pod: pod.ready)
    if not own:
        return Detail((words("inquiry.no_workload"),))
    cells = [[p.key, p.trouble or p.phase, "yes" if p.ready else "no", p.node or "-"] for p in pods[:MOST_ROWS]]
    parts = [columns([["POD", "STATUS", "READY", "NODE"], *cells])]
    for workload in own[:5] if scope.name else ():
        spec = {key: workload.spec[key] for key in _SCHEDULING_FIELDS if workload.spec.get(key)}
        spec |= {f"{c.get('name')} resources": c.get("resources") for c in podspec.containers(workload.spec)}
        for claim in scope.of(workload).claims[:5]:
            spec[claim.title] = {"phase": claim.status.get("phase"), **claim.spec}
        parts.append("\n".join([workload.title, *(f"  {k}: {one_line(json.dumps(v))}" for k, v in spec.items())]))
    return Detail((words("inquiry.pods", shown=len(cells), count=len(pods)),), "\n\n".join(parts))


def _diff(words: Wording, found: Investigation, diagnosis: Diagnosis) -> Detail:
    step = next((step for step in diagnosis.steps if step.layer == 1), None)
    proof = Worded(words.sentence(step.proof) if step and step.proof else "")
    if step is None or not step.verified or found.checkout is None:
        return Detail((words("inquiry.no_diff", proof=proof),))
    return Detail(
        (words("inquiry.diff", proof=proof),),
        found.checkout.patch(step.changes),
        f"{found.release and found.release.name}.patch",
    )


def _flat(values: Raw) -> dict[str, str]:
    flat = {}
    for path, value in scheduling_values(values):
        for below, leaf in walk(redact.data(value, path[-1])):
            if not isinstance(leaf, dict | list):
                flat[one_line(dotted((*path, *below)))] = one_line(
                    leaf if isinstance(leaf, str) else json.dumps(leaf), 60
                )
    return flat


def _compare(words: Wording, found: Investigation, there: str, other: str | None) -> Detail:
    own, checkout = found.release, found.checkout
    name = other or found.question.release or found.question.typed_release or ""
    if own is None or checkout is None:
        return Detail((words("inquiry.no_values"),))
    if name not in checkout.releases().get(there, ()):
        return Detail((words("inquiry.no_twin", release=name, there=there),))
    ours, theirs = _flat(own.merged), _flat(checkout.release(there, name, render=False).merged)
    keys = sorted(ours | theirs, key=lambda key: ours.get(key) == theirs.get(key))
    listed = [["!" if ours.get(k) != theirs.get(k) else " ", k, ours.get(k, "-"), theirs.get(k, "-")] for k in keys]
    text = columns([[" ", "KEY", *([own.name, name] if other else [own.cluster, there])], *listed])
    facts = {"release": own.name, "here": own.cluster, "other": other, "there": there}
    return Detail((words("inquiry.compare", differing=sum(row[0] == "!" for row in listed), **facts),), text)
