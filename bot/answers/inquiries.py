"""Follow-ups that need the cluster or the repo."""

import json

from msgspec.structs import replace

from bot import redact
from bot.answers import release, whole_cluster
from bot.answers.investigation import Investigation
from bot.model.diagnosis import Diagnosis, Phrase, say
from bot.model.question import Inquiry, WhatIf
from bot.model.raw import Raw, dotted, walk
from bot.model.report import Detail
from bot.remedies import what_if
from bot.remedies.merge import Merger
from bot.report import rows
from bot.report.markdown import columns, table
from bot.report.wording import Worded, Wording, one_line, wording
from bot.sources.helm_values.keys import scheduling_values

MOST_ROWS = 40


def answer(found: Investigation, inquiry: Inquiry) -> Detail:
    words = wording(found.config.report.templates)

    def lines(*phrases: Phrase, code: str = "") -> Detail:
        return Detail(tuple(map(words.sentence, phrases)), code)

    if inquiry.kind == "compare":
        return _compare(words, found, inquiry.subject)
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
    diagnosis = found.diagnosis()
    match inquiry.kind:
        case "events":
            events = [rows.event(event, scope.snapshot.now) for event in diagnosis.events[:MOST_ROWS]]
            text = "\n".join(f"{e.age} ago  {e.reason}  {e.object}: {e.message}" for e in events)
            return lines(say("inquiry.events", count=len(events), read=scope.snapshot.knows("Event")), code=text)
        case "nodes":
            nodes = [rows.node(*entry) for entry in diagnosis.nodes]
            text = table(nodes, "name", "status", "pool", "zone", "free")
            return lines(say("inquiry.nodes", shown=len(nodes), count=len(scope.snapshot.nodes)), code=text)
        case "values":
            text = "\n".join(f"line {v.line}  {one_line(v.key)}: {one_line(v.value)}" for v in diagnosis.values)
            return lines(
                say("inquiry.values", count=len(diagnosis.values), file=found.release and found.release.file), code=text
            )
        case "path":
            path = rows.decisions(words, diagnosis.decisions)
            return Detail((words("inquiry.path"), *(f"{d.check}: {d.observed} → {d.branch}" for d in path)))
    return _diff(words, found, diagnosis)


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


def _compare(words: Wording, found: Investigation, there: str) -> Detail:
    own, checkout = found.release, found.checkout
    names = {"release": found.question.release or found.question.typed_release, "there": there}
    if own is None or checkout is None or own.name not in checkout.releases().get(there, ()):
        return Detail((words("inquiry.no_twin", **names),))
    ours, theirs = _flat(own.merged), _flat(checkout.release(there, own.name, render=False).merged)
    keys = list(ours | theirs)
    listed = [["!" if ours.get(k) != theirs.get(k) else " ", k, ours.get(k, "-"), theirs.get(k, "-")] for k in keys]
    differing = sum(row[0] == "!" for row in listed)
    text = columns([[" ", "KEY", own.cluster, there], *listed])
    return Detail((words("inquiry.compare", here=own.cluster, differing=differing, **names),), text)
