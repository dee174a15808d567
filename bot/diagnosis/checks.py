"""The six values-side checks. A tick needs evidence: otherwise a check is "not set" or "could not check"."""

import json
from collections.abc import Callable, Iterator, Sequence

from bot import redact
from bot.diagnosis import empty_pools, intent, planned, references, repo_only, simulation
from bot.diagnosis.case import Subject
from bot.diagnosis.keys import scheduling_values
from bot.diagnosis.pools import ENOUGH_SIBLINGS, Label, is_pool_key
from bot.model import podspec, quantity, selectors
from bot.model.diagnosis import Check, Finding, Phrase, say
from bot.model.objects import Pod
from bot.model.raw import dotted
from bot.model.report import Mark, ValuesLine

Verdict = tuple[Mark, Phrase]
_WORST: tuple[Mark, ...] = ("fail", "warn", "unknown", "pass", "unset")
_UNSET: Verdict = ("unset", say("checks.unset"))


class _Checks:
    def __init__(self, subject: Subject, findings: Sequence[Finding]) -> None:
        self.subject, self.pools, self.live = subject, subject.pools, subject.case.live
        self.findings = {finding.code: finding for finding in reversed(findings)}
        self.spec = podspec.pod_spec((subject.drawn or subject.template).spec)
        self.wanted = [r for r in intent.requirements(self.spec) if r.operator in ("In", "Exists")]
        self.labels = [Label(r.key, value) for r in self.wanted if is_pool_key(r.key) for value in r.values]
        self.selected = intent.selected(subject, self.spec)
        self.nodes = subject.nodes or self.selected

    def blamed(self, *codes: str) -> Verdict | None:
        finding = next((self.findings[code] for code in codes if code in self.findings), None)
        return ("fail", say("checks.blamed", cause=finding.phrase)) if finding else None

    def unknown(self, why: str = "") -> Verdict:
        return "unknown", say("checks.unknown", why=why or ("no_pool" if self.live else "no_cluster"))

    def style(self) -> Verdict:
        if "selector-key-style" in self.findings:
            return "fail", say(
                "checks.foreign_key", keys=sorted({label.key for label in self.labels}), style=self.pools.style
            )
        if not self.wanted:
            return ("warn", say("checks.ignored")) if "selector-ignored" in self.findings else _UNSET
        keys = sorted({label.key for label in self.labels}) or [self.wanted[0].key]
        key, siblings = keys[0], self.pools.selecting_siblings
        on_nodes = sum(key in info.node.labels for info in self.subject.snapshot.nodes.values())
        phrase = say(
            "checks.key",
            key=key,
            nodes=on_nodes,
            live=self.live,
            using=self.pools.sibling_keys[key],
            siblings=siblings,
            few=siblings < ENOUGH_SIBLINGS,
        )
        if self.live:
            return "pass" if set(keys) <= self.pools.node_keys else "warn", phrase
        if siblings < ENOUGH_SIBLINGS:
            return "unknown", phrase
        return "warn" if repo_only.is_foreign(self.subject, key) else "pass", phrase

    def value(self) -> Verdict:
        if not self.wanted:
            return self.blamed("selector-ignored", "selector-absent", "preference-only") or _UNSET
        wanted = [str(r) for r in self.wanted]
        if not self.live:
            users = len(self.pools.users.get(self.labels[0], ())) if self.labels else 0
            return self.blamed("node-selector") or ("unknown", say("checks.siblings_use", users=users, wanted=wanted))
        if self.selected:
            return "pass", say("checks.matches", wanted=wanted, nodes=len(self.selected))
        if empty := empty_pools.find(self.subject, Pod("", self.subject.namespace, {}, self.spec)):
            return "pass", say("checks.empty_pool", kind=empty.kind, name=empty.name)
        only_empty = any(code == "no-nodes" or code.startswith("scale-up") for code in self.findings)
        return "warn" if only_empty else "fail", say("checks.matches", wanted=wanted, nodes=0)

    def tolerations(self) -> Verdict:
        if not self.nodes:
            return self.blamed("taint") or self.unknown()
        sets = {self.subject.snapshot.nodes[name].node.taints for name in self.nodes}
        best = min(sets, key=lambda taints: len(selectors.untolerated(taints, self.spec.tolerations)))
        unmet = selectors.untolerated(best, self.spec.tolerations)
        mark: Mark = "pass" if not unmet else "fail" if "taint" in map(self.pools.code_of, unmet) else "warn"
        return mark, say(
            "checks.taints",
            unmet=[str(t) for t in unmet],
            taints=[str(t) for t in best if t.repels],
            pool=self.pools.title(self.nodes),
        )

    def resources(self) -> Verdict:
        if blamed := self.blamed("unit-typo", "request-too-large"):
            return blamed
        if not self.spec.requests:
            return _UNSET
        if not self.nodes:
            return self.unknown()
        largest = max(self.nodes, key=lambda name: self.subject.snapshot.nodes[name].node.allocatable.get("cpu", 0))
        room = simulation.emptied(self.subject.snapshot.nodes[largest])
        amounts = [
            (name, quantity.show(name, asked), quantity.show(name, max(room.free(name), 0)))
            for name, asked in self.spec.requests
        ]
        fits = all(asked <= room.free(name) for name, asked in self.spec.requests)
        return "pass" if fits else "warn", say("checks.requests", amounts=amounts)

    def storage_class(self) -> Verdict:
        release, snapshot = self.subject.case.release, self.subject.snapshot
        declared = release.storage_classes if release else None
        verdicts: list[Verdict] = []
        for _, name in planned.storage_classes(self.subject.keys.merged):
            in_repo = None if declared is None else name in declared
            live = snapshot.get("StorageClass", name) is not None if snapshot.knows("StorageClass") else None
            mark: Mark = "warn"
            if live is False or (in_repo is False and live is None and "storage-class-missing" in self.findings):
                mark = "fail"
            elif in_repo:
                mark = "pass"
            elif in_repo is None and live is None:
                mark = "unknown"
            verdicts.append((mark, say("checks.storage_class", name=name, in_repo=in_repo, live=live)))
        return _worst(verdicts)

    def secret(self) -> Verdict:
        release, declared = self.subject.case.release, references.declared_secrets(self.subject)
        folder = release is not None and release.external_secrets is not None
        blamed = self.findings.get("secret-missing")
        undeclared: Mark = "warn" if folder else "unknown"
        verdicts: list[Verdict] = []
        for _, name in planned.secrets(self.subject.keys.merged):
            missing = blamed is not None and blamed.phrase.facts.get("name") == name
            mark: Mark = "fail" if missing else "pass" if name in declared else undeclared
            verdicts.append(
                (mark, say("checks.secret", name=name, declared=name in declared, folder=folder, missing=missing))
            )
        return _worst(verdicts)


def _worst(verdicts: Sequence[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: _WORST.index(verdict[0]), default=_UNSET)


_SIX: tuple[Callable[[_Checks], Verdict], ...] = (
    _Checks.style,
    _Checks.value,
    _Checks.tolerations,
    _Checks.resources,
    _Checks.storage_class,
    _Checks.secret,
)


def six(examined: Sequence[tuple[Subject, Sequence[Finding]]]) -> tuple[Check, ...]:
    """Each check's worst result over the workloads."""
    each = [_Checks(subject, findings) for subject, findings in examined]
    style = (each[0].pools.style or "") if each else ""
    return tuple(Check(check.__name__, *_worst([check(one) for one in each]), style) for check in _SIX) if each else ()


def scheduling_block(subject: Subject) -> Iterator[ValuesLine]:
    for path, value in scheduling_values(subject.keys.merged):
        if source := subject.keys.at(path):
            yield ValuesLine(
                dotted(path),
                json.dumps(redact.data(value, path[-1]), ensure_ascii=False, default=str),
                source.file,
                source.line,
            )
