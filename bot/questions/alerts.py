"""What another app's alert is about: Alertmanager, Grafana, Argo CD, Flux, Datadog, PagerDuty or Opsgenie.

Most senders print labels with their names. Alertmanager's default prints the values alone, sorted by their names,
and some of them look like releases: `job` is kube-state-metrics whatever the pod.
"""

import re
from typing import Literal

from msgspec import Struct

from bot.model.question import Catalogue, Question, Reading
from bot.questions import markup
from bot.questions.clusters import Clusters
from bot.questions.mention import Mention
from bot.questions.releases import Releases, is_generated, without_suffix
from bot.questions.vocabulary import ENVIRONMENTS

Labels = dict[str, list[str]]
_HEADER = re.compile(r"\[(?:FIRING|RESOLVED)(?::\d+)?(?:, RESOLVED:\d+)?\]([^\n|]*)")
_LABEL = re.compile(r"(?<![\w-])([a-z_]{2,40})(?: ?= ?|: ?)\"?([\w./@-]{1,253})")
_ARGO = re.compile(r"\bApplication ([\w.-]+) (?:has|is|sync)|\bsync operation of application ([\w.-]+)")
_FLUX = re.compile(r"(?im)^(?:helmrelease|kustomization)/([\w-]+)\.([\w-]+)$")
_FLUX_RELEASE = re.compile(
    r"\bfor release ([\w-]+)/([\w-]+)|\b(?:Deployment|StatefulSet|DaemonSet|Job)/([\w-]+)/([\w-]+)"
)
_SAME_LABELS = {
    "cluster": ("cluster", "kube_cluster_name", "cluster_name", "k8s_cluster", "k8s_cluster_name"),
    "namespace": ("exported_namespace", "namespace", "kube_namespace"),
    "pod": ("exported_pod", "pod", "pod_name"),
    "claim": ("persistentvolumeclaim",),
    "workload": (
        *("release", "deployment", "statefulset", "daemonset", "job_name", "workload"),
        *("kube_deployment", "kube_stateful_set", "kube_daemon_set", "kube_job"),
    ),
}
_OVER = re.compile(
    r"\[RESOLVED|^\W*(?:Recovered|Resolved)\b|\[Recovered|^color=good$"
    r"|\bApplication \S+ (?:is now running|has been successfully synced)",
    re.M,
)
_CLOSED_CARD = re.compile(
    r"(?im)\bstatus(?:=|:?\s+)(?:resolved|closed)\b|\b(?:resolved|closed) by\b"
)  # keeps its title
_SCHEDULING = re.compile(
    r"pending|unschedul|(?:failed|not|mis) ?schedul|\bschedul(?:ing|er)|pods? (?:\w+ )?(?:not|non) ?ready|unbound"
)
_MAYBE = re.compile(
    r"replicas? ?mismatch|rollout|not ?rolled|container ?waiting|degraded|deadline|timeout|timed out|stalled|quota"
    r"|(?:unavailable|missing|desired|available) (?:\w+ )?(?:replicas|pods)|replicas? (?:\w+ ){0,2}(?:unavailable|down)"
    r"|job not completed|persistent volume (?:claim|errors)|image ?pull"
)
_MONITORING = {"kube-state-metrics", "kubelet", "http", "https", "http-metrics", "https-main", "metrics", "prometheus"}
_SEVERITIES = {"warning", "critical", "info", "none", "page", "error", "high", "low", "ticket"}
_EXPORTER = "kube-state-metrics"


class Alert(Struct, frozen=True):
    question: Question
    is_over: bool
    others: tuple[Question, ...] = ()  # of a group that names several releases


def topic(text: str) -> Literal["scheduling", "maybe", "other"]:
    """By the alert's own words. "maybe" is a symptom that scheduling is only one cause of. It needs no catalogue."""
    said = re.sub(r"https?://\S+|[\w.]+-[\w.-]+", " ", text[: markup.MAX_LENGTH].replace("non-ready", "not ready"))
    said = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", said).lower()
    if re.search(r"crash ?loop|oom ?kill", said):
        return "other"
    return "scheduling" if _SCHEDULING.search(said) else "maybe" if _MAYBE.search(said) else "other"


def is_over(text: str) -> bool:
    text = markup.plain(text[: markup.MAX_LENGTH])
    return bool(_CLOSED_CARD.search(text) or ("[FIRING" not in text and _OVER.search(text)))


def parse_alert(text: str, catalogue: Catalogue, default_cluster: str | None = None) -> Alert | None:
    """None when the text is not an alert."""
    over, text = is_over(text), markup.plain(text[: markup.MAX_LENGTH])
    if not over:
        text = re.split(r"(?m)^(?:Alerts )?Resolved:?$", text)[0]  # the rest of a mixed group
    header, labels = _HEADER.search(text), _labels(text)
    if deployed := _of_a_deployer(text, catalogue):
        labels = deployed | ({"cluster": labels["cluster"]} if "cluster" in labels else {})
    if not header and "alertname" not in text and not labels.keys() & {"pod", "claim", "workload"}:
        return None
    words = [word for word in re.split(r"[\s()]+", header[1] if header else "") if word and "=" not in word]

    clusters = Clusters(catalogue)
    named = [word for word in words if word in catalogue.releases or word in catalogue.aliases]
    named = named or [word for word in words if word.count("-") and clusters.looks_like(word)]
    typed = next(iter(labels.get("cluster") or named), default_cluster)
    places = clusters.resolve(typed) if typed else ()
    releases = Releases(catalogue.releases_on(places) or catalogue.all_releases, catalogue.all_releases)
    if not labels.keys() & {"pod", "claim", "workload", "namespace"}:
        labels = _of_bare_values(words, named, header[1] if header else "", releases, catalogue)

    kind = next((kind for kind in ("pod", "claim", "workload") if kind in labels), None)
    spaces = labels.get("namespace", [])
    subjects = labels[kind] if kind else []
    homes = spaces if len(spaces) == len(subjects) else [spaces[0] if len(set(spaces)) == 1 else ""] * len(subjects)
    place = Question(
        "cluster",
        cluster=places[0] if len(places) == 1 else None,
        namespace=spaces[0] if len(set(spaces)) == 1 else None,
        typed_cluster=typed if len(places) != 1 else None,
        cluster_candidates=places if len(places) > 1 else (),
    )
    found: dict[object, Question] = {}
    for subject, home in zip(subjects[:100], homes, strict=False):
        mention = releases.resolve(subject)
        found.setdefault(mention.name or without_suffix(subject), _about(place, mention, kind, home))
    first, *others = found.values() or [place]
    return Alert(first, over, tuple(others))


def _about(place: Question, subject: Mention, kind: str | None, namespace: str) -> Question:
    instance = subject.typed if subject.typed != subject.name else None
    return Question(
        question="pvc" if kind == "claim" else "pending",
        release=subject.name,
        cluster=place.cluster,
        namespace=namespace or None,
        pod=instance if kind == "pod" else None,
        claim=instance if kind == "claim" else None,
        typed_release=None if subject.name else without_suffix(subject.typed) if kind == "pod" else subject.typed,
        typed_cluster=place.typed_cluster,
        release_candidates=subject.names if len(subject.names) > 1 else (),
        cluster_candidates=place.cluster_candidates,
        readings=(Reading("release", instance, subject.name),) if instance and subject.name else (),
    )


def _labels(text: str) -> Labels:
    """Prometheus keeps the scraped target's `pod` and `namespace`, and renames the metric's own to `exported_`."""
    printed: Labels = {}
    for name, value in _LABEL.findall(text):
        printed.setdefault(name, []).append(value.rstrip("."))
    found = {
        ours: values
        for ours, names in _SAME_LABELS.items()
        if (values := next(filter(None, map(printed.get, names)), None))
    }
    if found.keys() & {"claim", "workload"} and all(_EXPORTER in pod for pod in found.get("pod", ())):
        found.pop("pod", None)
    return found


def _of_a_deployer(text: str, catalogue: Catalogue) -> Labels:
    if argo := _ARGO.search(text):
        return _of_an_application((argo[1] or argo[2]).rstrip("."), catalogue)
    flux, inner = _FLUX.search(text), _FLUX_RELEASE.search(text)
    if flux is None:
        return {}
    namespace, name = filter(None, inner.groups()) if inner else ("", flux[1])
    return {"workload": [flux[1] if flux[1] in catalogue.all_releases else name], "namespace": [namespace]}


def _of_an_application(name: str, catalogue: Catalogue) -> Labels:
    """An Application is usually named after its release, with its cluster before or after."""
    clusters = Clusters(catalogue)
    for release in (
        sorted(set(catalogue.all_releases), key=len, reverse=True) if name not in catalogue.all_releases else ()
    ):
        rest = name.removesuffix(f"-{release}") if name.endswith(f"-{release}") else name.removeprefix(f"{release}-")
        if rest != name and (clusters.resolve(rest) or clusters.looks_like(rest)):
            return {"workload": [release], "cluster": [rest]}
    home = max((cluster for cluster in catalogue.releases if name.startswith(f"{cluster}-")), key=len, default=None)
    return {"workload": [name.removeprefix(f"{home}-")], "cluster": [home]} if home else {"workload": [name]}


def _of_bare_values(words: list[str], clusters: list[str], header: str, releases: Releases, known: Catalogue) -> Labels:
    values = [word for word in words if word not in clusters and _is_plain_value(word)]
    generated = [word for word in values if is_generated(word)]
    pods = [word for word in generated if _EXPORTER not in word]
    about_pods = "Pod" in header or "Container" in header
    if not pods and about_pods and len(values) <= 2:
        pods = generated  # the exporter's own pod is the troubled one
    subjects = [word for word in pods if releases.resolve(word).names][-1:] or pods[-1:]
    if not subjects and not about_pods:
        subjects = [word for word in values if word in known.all_releases]
    spaces = {word for word in values if word not in subjects and word not in generated}
    if len(spaces) > 1 and subjects:
        before = words[words.index(subjects[0]) - 1]  # `namespace` sorts just before `pod`
        grouped = set(header.partition("(")[0].split()) & spaces
        spaces = {before} & spaces if not grouped - {before} or len(generated) > 1 else set()
    elif len(generated) > 1 and subjects and words[words.index(subjects[0]) - 1] not in spaces:
        spaces = set()  # the only one left is the exporter's
    kind = "claim" if "PersistentVolume" in header else "pod" if pods else "workload"
    return {name: found for name, found in ((kind, subjects), ("namespace", sorted(spaces))) if found}


def _is_plain_value(word: str) -> bool:
    """Could be a namespace or a pod: not an alert's name, an address, a UID, a severity or the exporter."""
    if word in _MONITORING | _SEVERITIES or word in ENVIRONMENTS or word.endswith(f"-{_EXPORTER}"):
        return False
    return bool(re.fullmatch(r"[a-z][a-z0-9-]*", word)) and not re.fullmatch(r"[0-9a-f-]{36}", word)
