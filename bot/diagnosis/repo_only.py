"""What the repo alone can show, when the cluster cannot be read. Few siblings prove little."""

from bot.diagnosis import ignored, inference, intent, names, planned, references, taints, units
from bot.diagnosis.case import Subject
from bot.diagnosis.pools import ENOUGH_SIBLINGS, STYLE_KEYS, Label, is_pool_key, tolerations_in
from bot.model import podspec, selectors
from bot.model.diagnosis import Edit, Finding, say
from bot.model.selectors import Requirement, Taint

RARE = 0.1  # a key that at most this share of the siblings use is not the cluster's style


def is_foreign(subject: Subject, key: str) -> bool:
    pools = subject.pools
    return pools.selecting_siblings >= ENOUGH_SIBLINGS and pools.sibling_keys[key] <= RARE * pools.selecting_siblings


def findings(subject: Subject) -> list[Finding]:
    spec = podspec.pod_spec(subject.template.spec)
    wanted = [r for r in intent.requirements(spec) if is_pool_key(r.key) and r.operator == "In" and len(r.values) == 1]
    found = units.findings(subject) + names_in_values(subject)
    if not wanted:
        aim = intent.ignored_selector(subject) if subject.keys.learnt else None
        return (aim.findings + _moved_tolerations(subject) if aim else []) + found
    usual = [r for r in wanted if not is_foreign(subject, r.key)]
    return _selector(subject, spec, (usual or wanted)[0]) + found


def _moved_tolerations(subject: Subject) -> list[Finding]:
    stray = ignored.stray(subject, "tolerations")
    if stray is None:
        return []
    return [
        Finding("", say("repo_only.move_tolerations"), 1, subject.keys.at(stray[0]), (Edit("tolerations", stray[1]),))
    ]


def sibling_fences(subject: Subject, label: Label) -> list[Taint]:
    """What every sibling on that pool tolerates."""
    each = [
        {
            Taint(t.key, t.value, t.effect or "NoSchedule")
            for t in map(selectors.toleration, tolerations_in(s.values.data))
            if t.key
        }
        for s in subject.pools.users.get(label, ())
    ]
    return sorted(set.intersection(*each)) if each else []


def _selector(subject: Subject, spec: podspec.PodSpec, wanted: Requirement) -> list[Finding]:
    label, pools = Label(wanted.key, wanted.values[0]), subject.pools
    foreign, users = is_foreign(subject, label.key), pools.users.get(label, [])
    subject.decide("siblings", key=label.key, style=pools.style, foreign=foreign, siblings=pools.selecting_siblings)
    source = intent.source_of(subject, wanted)
    if users and not foreign:
        needed = selectors.untolerated(sibling_fences(subject, label), spec.tolerations)
        if not needed or len(users) < 2:
            return []
        phrase = say("repo_only.taint", taints=[str(t) for t in needed], pool=label.value, users=len(users))
        return [
            Finding(
                "taint",
                phrase,
                1,
                subject.keys.beside("tolerations", "nodeSelector"),
                (taints.tolerating(subject, needed),),
            )
        ]
    guess = inference.infer(subject, spec.tolerations, wanted)
    pool = guess.pool
    own = [t.value for t in spec.tolerations if t.key == label.key]
    if not foreign:
        # A pool that no sibling uses is no fault. One that is a letter off theirs, or off its own toleration, is.
        near = pool is not None and "typo" in guess.reasons
        if not near and (label.value in own or not names.meant(label.value, own)):
            return []
        pool = pool if near else None
    elif not (inference.copied_from(subject, label) or pool or (label.key in STYLE_KEYS and not users)):
        return []  # a rare key, such as the provider's own, may well be on the nodes
    code = "selector-key-style" if foreign else "node-selector"
    facts = intent.pool_facts(subject, code, label) | {"tolerated": own}
    edit = intent.rewritten(subject, wanted, pool) if pool else None
    if pool is None or edit is None:
        return [
            Finding(
                code, say("repo_only.selector", pool=None, **facts), 3, source, options=guess.options, shared=str(label)
            )
        ]
    needed = selectors.untolerated(sibling_fences(subject, pool), spec.tolerations)
    edits = (edit, taints.tolerating(subject, needed, [label.key])) if needed else (edit,)
    return [Finding(code, say("repo_only.selector", pool=pool, **facts), 1, source, edits)]


def names_in_values(subject: Subject, classes: bool = True) -> list[Finding]:
    """An undeclared class or Secret may exist all the same; one that is a slip off a declared one is a fault."""
    release, found = subject.case.release, []
    if release is None:
        return []
    for path, name in planned.storage_classes(release.merged) if classes else ():
        known = release.storage_classes or frozenset()
        if name not in known and (meant := names.meant(name, known)):
            phrase = say("repo_only.storage_class", name=name, meant=meant)
            found.append(
                Finding(
                    "storage-class-missing", phrase, 1, subject.keys.at(path), (Edit("storageClass", meant, old=name),)
                )
            )
    declared = references.declared_secrets(subject)
    for path, name in planned.secrets(release.merged):
        if name not in declared and (meant := names.meant(name, declared)):
            phrase = say("repo_only.secret", name=name, meant=meant)
            finding = Finding("secret-missing", phrase, 2, subject.keys.at(path), simulated=False)
            found.append(names.corrected(finding, name, meant))
    return found
