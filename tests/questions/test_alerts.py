import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.model.question import Catalogue
from bot.questions.alerts import parse_alert, topic
from bot.slack.text import readable

SUPPLY, CENTRAL = "k8s-supply-prd-ase1", "k8s-central-prd-ase1"
RELEASES = ("grafana", "kube-state-metrics", "prometheus", "redis", "loki")
CATALOGUE = Catalogue({SUPPLY: RELEASES, CENTRAL: RELEASES})
POD = "grafana-7d9c6b5f4-x2k9p"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            f"[FIRING:1] KubePodNotReady ({SUPPLY} kube-state-metrics monitoring {POD} monitoring/k8s warning)",
            ("pending", "grafana", SUPPLY, "monitoring"),
        ),
        ("[FIRING:1] redis (KubePodNotReady kube-state-metrics loki-0 warning)", ("pending", "loki", CENTRAL, "redis")),
        (
            "[FIRING:1] KubePodNotReady (kube-state-metrics obs kube-state-metrics-5c8d66c76d-9qz7w warning)",
            ("pending", "kube-state-metrics", CENTRAL, "obs"),
        ),
        (f"[FIRING:3] KubePodNotReady {SUPPLY} (kube-state-metrics cache warning)", ("cluster", None, SUPPLY, "cache")),
        ("[FIRING:1] KubePodNotReady (k8s-supply-stg-ase1 cache redis-0 warning)", ("pending", "redis", None, "cache")),
        (
            f"[FIRING:1] KubePodNotReady\nalertname=KubePodNotReady cluster={SUPPLY} namespace=obs pod={POD}",
            ("pending", "grafana", SUPPLY, "obs"),
        ),
        ("alertname=Unbound namespace=obs persistentvolumeclaim=storage-loki-0", ("pvc", "loki", CENTRAL, "obs")),
        ("alertname=A namespace=a pod=redis-0\nalertname=A namespace=b pod=loki-0", ("pending", "redis", CENTRAL, "a")),
    ],
)
def test_the_subject_of_an_alert(text, expected):
    got = parse_alert(text, CATALOGUE, CENTRAL).question
    assert (got.question, got.release, got.cluster, got.namespace) == expected


def test_a_persons_message_is_no_alert():
    assert parse_alert("redis is pending on supply", CATALOGUE) is None


SUBJECT = f"[FIRING:1] KubePodNotReady ({SUPPLY} kube-state-metrics cache redis-0 warning)"
LABELS = f"Labels:\n - alertname = KubePodNotReady\n - cluster = {SUPPLY}\n - namespace = cache\n - pod = redis-0"
EXPORTER = "kube-state-metrics-7c9d8b6f5-q8w2z"
TAGS = f"kube_cluster_name:{SUPPLY},kube_namespace:cache,pod_name:redis-0"
FLUX = {
    "author_name": "helmrelease/redis.flux-system",
    "text": "Helm upgrade failed for release cache/redis with chart redis@19.0.1: context deadline exceeded",
    "fields": [{"title": "revision", "value": "19.0.1"}],
    "color": "danger",
}


def attached(**attachment):
    return {"attachments": [attachment]}


def card(*lines):
    return {"blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": line}} for line in lines]}


SENDERS = {
    "alertmanager": attached(title=SUBJECT, fallback=f"{SUBJECT} | https://am.example.com/#/alerts?receiver=slack"),
    "alertmanager, exported labels": attached(
        title=f"[FIRING:1] KubePodNotReady ({SUPPLY} cache redis-0 kube-state-metrics monitoring {EXPORTER} warning)"
    ),
    "named, exported labels": attached(
        text=f"alertname=KubePodNotReady cluster={SUPPLY} exported_namespace=cache exported_pod=redis-0 "
        f"namespace=monitoring pod={EXPORTER}"
    ),
    "a workload's alert, scraped from the exporter": attached(
        text=f"alertname=KubeStatefulSetReplicasMismatch cluster={SUPPLY} namespace=cache "
        f"statefulset=redis pod={EXPORTER}"
    ),
    "grafana": attached(title=SUBJECT, footer="Grafana v12.1.0", text=f"**Firing**\n\nValue: A=1\n{LABELS}"),
    "grafana, mixed": attached(
        title="[FIRING:1, RESOLVED:1] KubePodNotReady",
        text=f"**Firing**\n\n{LABELS}\n\n**Resolved**\n\n{LABELS.replace('redis', 'loki')}",
    ),
    "datadog": attached(title=f"Triggered: Pods are pending on {TAGS}", fields=[{"title": "Tags", "value": TAGS}]),
    "datadog, passed on": {
        "text": f"[Triggered on {{{TAGS.replace('pod_name:redis-0', 'kube_deployment:redis')}}}] Pending"
    },
    "pagerduty": card(f"*<https://x.pagerduty.com/incidents/Q1|{SUBJECT}>*", "*Service:* Platform", "*Urgency:* High"),
    "opsgenie": attached(title=f"#4102: [Prometheus]: {SUBJECT}"[:100], text=f"Alerts Firing:\n{LABELS}"),
}


@pytest.mark.parametrize("sender", SENDERS)
def test_each_sender_names_the_troubled_pod(sender):
    text = readable(SENDERS[sender])
    alert = parse_alert(text, CATALOGUE, CENTRAL)
    assert (alert.question.release, alert.question.cluster, alert.question.namespace) == ("redis", SUPPLY, "cache")
    assert topic(text) != "other" and not alert.is_over and not alert.others


@pytest.mark.parametrize(
    ("message", "cluster"),
    [
        (
            {"text": f":exclamation: Application {SUPPLY}-redis has degraded.\nApplication details: https://a/b."},
            SUPPLY,
        ),
        ({"text": ":exclamation: Application redis-supply has degraded."}, SUPPLY),
        ({"text": ":exclamation: Application redis has degraded."}, CENTRAL),
        (attached(**FLUX), CENTRAL),
        (attached(**FLUX | {"fields": [{"title": "cluster", "value": "supply"}]}), SUPPLY),
    ],
)
def test_a_deployers_alert_may_be_about_scheduling(message, cluster):
    question = parse_alert(readable(message), CATALOGUE, CENTRAL).question
    assert (question.release, question.cluster, topic(readable(message))) == ("redis", cluster, "maybe")


@pytest.mark.parametrize(
    "message",
    [
        attached(title=SUBJECT.replace("FIRING:1", "RESOLVED")),
        attached(title=f"Recovered: Pods are pending on {TAGS}"),
        attached(**FLUX | {"color": "good"}),
        card(f"*<https://x.pagerduty.com/incidents/Q1|{SUBJECT}>*", ":white_check_mark: Resolved by Ann"),
        attached(title=f"#4102: {SUBJECT}", fields=[{"title": "Status", "value": "Closed"}]),
    ],
)
def test_an_alert_that_is_over(message):
    assert parse_alert(readable(message), CATALOGUE).is_over


@pytest.mark.parametrize("name", ["KubePodCrashLooping", "CPUThrottlingHigh", "KubeNodeNotReady", "Watchdog"])
def test_an_alert_about_something_else(name):
    assert topic(SUBJECT.replace("KubePodNotReady", name).replace("redis-0", "pending-orders-0")) == "other"


def test_a_group_names_each_release():
    alert = parse_alert("alertname=A namespace=a pod=redis-0\nalertname=A namespace=b pod=loki-0", CATALOGUE)
    assert [(other.release, other.namespace) for other in alert.others] == [("loki", "b")]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(" ".join(map(readable, SENDERS.values())).split()) | st.text(max_size=3), max_size=14))
def test_any_alert(words):
    alert = parse_alert(" ".join(words), CATALOGUE)
    assert alert is None or alert.question.release in (None, *RELEASES)
