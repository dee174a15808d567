"""The subject of an Alertmanager message.

Our template prints `name=value`. The default one prints the values alone, sorted by their names, and some of them
look like releases: `job` is kube-state-metrics whatever the pod.
"""

import re

from bot.model.question import Catalogue, Question, Reading
from bot.questions import markup
from bot.questions.clusters import Clusters
from bot.questions.mention import Mention
from bot.questions.releases import Releases, is_generated
from bot.questions.vocabulary import ENVIRONMENTS

_HEADER = re.compile(r"\[(?:FIRING|RESOLVED)(?::\d+)?\]([^\n]*)")
_LABEL = re.compile(r"(?<![\w-])([a-z_]{2,30})(?: ?= ?|: )\"?([\w./:@-]{1,253})")
_WORKLOAD_LABELS = ("release", "deployment", "statefulset", "daemonset", "job_name", "workload")
_MONITORING = {"kube-state-metrics", "kubelet", "http", "https", "http-metrics", "https-main", "metrics", "prometheus"}
_SEVERITIES = {"warning", "critical", "info", "none", "page", "error", "high", "low", "ticket"}


def parse_alert(text: str, catalogue: Catalogue, default_cluster: str | None = None) -> Question | None:
    """None when the text is not an alert."""
    text = markup.plain(text[: markup.MAX_LENGTH])
    header = _HEADER.search(text)
    labels: dict[str, list[str]] = {}
    for name, value in _LABEL.findall(text):
        labels.setdefault(name, []).append(value.rstrip("."))
    if not header and not labels.keys() & {"alertname", "pod"}:
        return None
    words = [word for word in re.split(r"[\s()]+", header[1] if header else "") if word and "=" not in word]

    clusters = Clusters(catalogue)
    named = [word for word in words if word in catalogue.releases or word in catalogue.aliases]
    named = named or [word for word in words if word.count("-") and clusters.looks_like(word)]
    typed = next(iter(labels.get("cluster") or named), default_cluster)
    places = clusters.resolve(typed) if typed else ()
    everywhere = catalogue.all_releases
    releases = Releases(catalogue.releases_on(places) or everywhere, everywhere)

    values = [word for word in words if word not in named and _is_plain_value(word)]
    claims = labels.get("persistentvolumeclaim", [])
    subjects = labels.get("pod") or claims or [value for name in _WORKLOAD_LABELS for value in labels.get(name, [])]
    pods = [word for word in values if is_generated(word)]
    if not subjects and "namespace" not in labels:
        subjects = [word for word in pods if releases.resolve(word).names][-1:] or pods[-1:]
        if not subjects and not re.search(r"Pod", " ".join(words)):
            subjects = [word for word in values if word in everywhere]
    mentions = [releases.resolve(subject) for subject in subjects]
    names = tuple(sorted({name for mention in mentions for name in mention.names}))
    subject = Mention(subjects[0], names) if subjects else None

    spaces = set(labels.get("namespace") or (word for word in values if word not in subjects and word not in pods))
    if len(spaces) > 1 and "namespace" not in labels and subject and subject.typed in words:
        before = words[words.index(subject.typed) - 1]  # `namespace` sorts just before `pod`
        grouped = set(header[1].partition("(")[0].split()) & spaces if header else set()
        spaces = {before} & spaces if not grouped - {before} else set()
    is_claim = (bool(claims) and "pod" not in labels) or any("PersistentVolume" in word for word in words)
    instance = subject.typed if subject and len(set(subjects)) == 1 and subject.typed != subject.name else None
    return Question(
        question="cluster" if not subject else "pvc" if is_claim else "pending",
        release=subject.name if subject else None,
        cluster=places[0] if len(places) == 1 else None,
        namespace=spaces.pop() if len(spaces) == 1 else None,
        pod=instance if not is_claim and ("pod" in labels or instance in pods) else None,
        claim=instance if is_claim else None,
        typed_release=subject.typed if subject and not subject.name else None,
        typed_cluster=typed if len(places) != 1 else None,
        release_candidates=names if len(names) > 1 else (),
        cluster_candidates=places if len(places) > 1 else (),
        readings=(Reading("release", instance, subject.name),) if instance and subject and subject.name else (),
    )


def _is_plain_value(word: str) -> bool:
    """Could be a namespace or a pod: not an alert's name, an address, a UID, a severity or the exporter."""
    if word in _MONITORING | _SEVERITIES or word in ENVIRONMENTS or word.endswith("-kube-state-metrics"):
        return False
    return bool(re.fullmatch(r"[a-z][a-z0-9-]*", word)) and not re.fullmatch(r"[0-9a-f-]{36}", word)
