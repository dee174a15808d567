"""The choice of layer: a refusal first, then a change in the repo, then advice."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.diagnosis import sync, verify
from bot.diagnosis.case import Subject
from bot.diagnosis.keys import WHOLE, is_opaque
from bot.model.diagnosis import Finding, Phrase, Step, say

# While one of these holds, no change to the values would reach a running pod.
_COMES_FIRST = ("scheduler-stalled", "scheduler-down", "sync-blocked")
_AUTOSCALING = ("pool-at-max", "scale-up-in-progress", "scale-up-failed")
_ROOM = ("insufficient-resources", "too-many-pods", "no-nodes")


def for_subject(subject: Subject, findings: Sequence[Finding]) -> list[Step]:
    fixes = [finding for finding in findings if finding.layer == 1]
    # What the autoscaler is doing replaces the advice to add a node by hand.
    scaling = any(finding.code in _AUTOSCALING for finding in findings)
    advised = [f for f in findings if f.layer != 1 and not (scaling and f.code in _ROOM)]
    rest = [Step(finding.layer, (finding,)) for finding in advised]
    steps = rest + ([_fix(subject, fixes, any(f.code and f.layer != 1 for f in findings))] if fixes else [])
    if not subject.workload.pending and subject.workload.pods and any(f.code and f.layer == 2 for f in findings):
        # Merged first, this change would take running pods to where they do not fit.
        steps = [replace(step, held=True) if step.layer == 1 else step for step in steps]
    return sorted(steps, key=urgency)


def urgency(step: Step) -> int:
    first = step.findings[0]
    if first.code in _COMES_FIRST:
        return 0
    if step.layer == 3:
        return 1
    if step.held:
        return 4
    if first.layer == 1:
        return 2
    return 3 if first.code else 4


def _fix(subject: Subject, fixes: list[Finding], others: bool) -> Step:
    changes = subject.keys.changes((edit for finding in fixes for edit in finding.edits), subject.template)
    if not changes:
        if subject.case.release is None:
            proof = verify.prove(subject, fixes, (), others).phrase
        else:
            proof = say("proof.no_key", learnt=subject.keys.learnt, as_text=_is_text(subject, fixes))
        return Step(2, tuple(fixes), proof=proof, then=_after_merge(subject, fixes))
    checked = verify.prove(subject, fixes, changes, others)
    subject.decide("simulation", verified=checked.verified, proof=checked.phrase)
    step = Step(
        1,
        tuple(fixes),
        tuple(changes),
        checked.verified,
        checked.rendered,
        checked.phrase,
        _after_merge(subject, fixes),
    )
    return step if checked.effective else replace(step, layer=2, changes=())


def _is_text(subject: Subject, fixes: list[Finding]) -> bool:
    written = (subject.keys.own(edit.field) for fix in fixes for edit in fix.edits if edit.field in WHOLE)
    return any(value and (isinstance(value, str) or is_opaque(value)) for value in written)


def _after_merge(subject: Subject, fixes: list[Finding]) -> tuple[Phrase, ...]:
    stuck = sync.blocked(subject.case)
    unblock = (say("steps.unblock", deployer=stuck[0].title, said=stuck[1]),) if stuck else ()
    return unblock + _for_the_pods(subject, fixes)


def _for_the_pods(subject: Subject, fixes: list[Finding]) -> tuple[Phrase, ...]:
    workload = subject.workload
    facts = {"workload": subject.title, "namespace": subject.namespace}
    if not workload.resource.uid or any(edit.field == "storageClass" for fix in fixes for edit in fix.edits):
        return ()
    if workload.kind in ("Job", "Pod"):
        return (say("steps.recreate", **facts),)
    if subject.template.strategy.get("type") == "OnDelete" and workload.pods:
        return (say("steps.delete_pods", pods=[pod.name for pod in workload.pods], on_delete=True, **facts),)
    if workload.kind == "StatefulSet" and workload.pending:
        return (say("steps.delete_pods", pods=[pod.name for pod in workload.pending], on_delete=False, **facts),)
    return (say("steps.resume", **facts),) if workload.resource.spec.get("paused") else ()


def joined(steps: Sequence[Step]) -> list[Step]:
    """Changes to different keys make one pull request, verified only if each is. Equal advice is given once."""
    found: list[Step] = []
    for step in steps:
        twin = next((other for other in found if other.layer == step.layer == 1 and _compatible(other, step)), None)
        if twin:
            weakest = step if twin.verified and not step.verified else twin
            changes = twin.changes + tuple(change for change in step.changes if change not in twin.changes)
            findings = twin.findings + (step.findings if changes != twin.changes else ())
            found[found.index(twin)] = replace(weakest, findings=findings, changes=changes, then=twin.then + step.then)
        elif not any(_same_advice(other, step) for other in found):
            found.append(step)
    return found


def _compatible(a: Step, b: Step) -> bool:
    return all(x.path != y.path or x.value == y.value for x in a.changes for y in b.changes)


def _same_advice(a: Step, b: Step) -> bool:
    x, y = a.findings[0], b.findings[0]
    return x.phrase == y.phrase or (x.escalates and (x.code, x.shared) == (y.code, y.shared))
