"""A Secret or ConfigMap that the kubelet cannot find. Secrets cannot be read, so what declares them stands in."""

import re

from bot.diagnosis import names
from bot.diagnosis.case import Subject
from bot.model.diagnosis import Finding, say
from bot.model.objects import Resource
from bot.model.raw import dig

_ABSENT = re.compile(
    r'(secret|configmap)s? "([^"]+)" not found|find key \S+ in (secret|configmap) \S*?([\w.-]+)$'
    r"|(secret|configmap) references non-existent|non-existent (secret) key",
    re.I,
)


def code_of(said: str) -> str:
    """Empty when the kubelet's message is about something else."""
    match = _ABSENT.search(said)
    if not match:
        return ""
    return "secret-missing" if "secret" in match[0].lower().split('"')[0] else "configmap-missing"


def name_in(said: str) -> str:
    match = _ABSENT.search(said)
    return (match[2] or match[4] or "") if match else ""


def _secret_of(external: Resource) -> str:
    return str(dig(external.spec, "target", "name") or external.name)


def declared_secrets(subject: Subject) -> set[str]:
    """The Secrets that an ExternalSecret makes in this namespace, by the repo or by the cluster."""
    release = subject.case.release
    in_repo = {
        name
        for space, name in (release.external_secrets if release else None) or ()
        if space in ("", subject.namespace)
    }
    live = subject.snapshot.all("ExternalSecret", subject.namespace)
    return in_repo | {_secret_of(external) for external in live}


def finding(subject: Subject, code: str, said: str) -> Finding:
    match, name = _ABSENT.search(said), name_in(said)
    secret, whole = code == "secret-missing", bool(match and match[2])
    source = subject.keys.line_naming(name, "secret" if secret else "config")
    externals = subject.snapshot.all("ExternalSecret", subject.namespace) if secret else []
    external = next((e for e in externals if _secret_of(e) == name), None)
    ready = external.condition("Ready") if external else None
    kind, rendering = "Secret" if secret else "ConfigMap", subject.case.rendering
    known = declared_secrets(subject) if secret else set()
    known |= {r.name for r in (rendering.others if rendering else ()) if r.kind == kind}
    meant = names.completed(name, known) if source and whole and name not in known else None
    phrase = say(
        "startup.absent",
        kind=kind,
        name=name,
        namespace=subject.namespace,
        whole=whole,
        said=said,
        meant=meant,
        declared=name in known,
        known=sorted(known),
        external=external and external.name,
        status=(ready.message or ready.reason) if ready and not ready.true else "",
    )
    return names.corrected(Finding(code, phrase, 2, source, fields=("references",), simulated=False), name, meant)
