import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.model.question import Catalogue, Inquiry, Question, WhatIf
from bot.questions import details
from bot.questions.context import inherit, names_only
from bot.questions.pool_answer import named_pool
from bot.questions.understand import SURE_UNASKED, understand
from bot.questions.what_if import what_if

CATALOGUE = Catalogue({"k8s-supply-prd": ("redis", "grafana"), "k8s-central-prd": ("redis", "kube-state-metrics")})
EARLIER = Question("pvc", "redis", "k8s-supply-prd", "cache", pod="redis-0", pool="caches")
POOLS = ("analytics", "db-main", "general", "dedicated=web")


@pytest.mark.parametrize(
    ("verb", "texts"),
    [
        ("again", ["again", "Still?", "is it still pending?", "can you check again please", "recheck", "and now?"]),
        ("help", ["help", "what can you do?"]),
        ("owner", ["who owns this?", "who's the owner", "who owns this cluster?", "who is on call?"]),
        ("watch", ["watch", "watch it", "tell me when it's running"]),
        ("unwatch", ["stop watching", "unwatch"]),
        ("show", ["full report", "give me the full report as a file", "export", "postmortem"]),
        ("page", ["page the owner", "escalate", "please escalate this"]),
    ],
)
def test_verbs(verb, texts):
    heard = [understand(text, CATALOGUE, True) for text in texts]
    assert [(one.intent, one.acts) for one in heard] == [(verb, True)] * len(texts)


@pytest.mark.parametrize(
    ("text", "inquiry"),
    [
        ("show the diff", Inquiry("diff")),
        ("show me the events", Inquiry("events")),
        ("nodes?", Inquiry("nodes")),
        ("show the decision path", Inquiry("path")),
        ("why not node `ip-10-0-1-5.ec2.internal`?", Inquiry("why_not", "ip-10-0-1-5.ec2.internal")),
        ("why not the spot pool?", Inquiry("why_not", "spot")),
        ("why not gke-web-1?", Inquiry("why_not", "gke-web-1")),
        ("gke-web-1 is empty, so why doesn't it go there?", Inquiry("why_not", "gke-web-1")),
        ("why not infra?", Inquiry("why_not", "infra")),
        ("what keeps it off the default nodes?", Inquiry("why_not", "default")),
        ("what are the taints on the web pool?", Inquiry("nodes", "web")),
        ("describe the pod", Inquiry("pods")),
    ],
)
def test_inquiries(text, inquiry):
    heard = understand(text, CATALOGUE, True)
    assert details.inquiry(heard.intent, text, heard.question) == inquiry


@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("cpu is 500m", WhatIf({"cpu": "500m"})),
        ("I lower the memory request to 2gi and cpu=1.5", WhatIf({"memory": "2Gi", "cpu": "1.5"})),
        ("memory goes from 8Gi to 512M", WhatIf({"memory": "512M"})),
        ("we request 2 cores", WhatIf({"cpu": "2"})),
        ("I tolerate spot", WhatIf(tolerate="spot")),
        ("it tolerated the dedicated=web taint", WhatIf(tolerate="dedicated=web")),
        ("we add 2 nodes", WhatIf(add_nodes=2)),
        ("we add a node in asia-southeast1-c", WhatIf(add_nodes=1, zone="asia-southeast1-c")),
        ("we add two more nodes to the web pool", WhatIf(add_nodes=2, pool="web")),
        ("we gave it five hundred millicores and two gigs", WhatIf({"cpu": "500m", "memory": "2Gi"})),
        ("we try 250m and 1Gi, would it fit", WhatIf({"cpu": "250m", "memory": "1Gi"})),
        ("I halve the memory", WhatIf({"memory": "half"})),
        ("I drop replicas to 2, does it schedule", WhatIf(replicas=2)),
        ("replicas is 3", WhatIf(replicas=3)),
        ("it ran on pool general", WhatIf(pool="general")),
    ],
)
def test_what_if(text, change):
    assert what_if(f"what if {text}?") == change


@pytest.mark.parametrize(
    "text",
    [
        "I lower cpu by 500m",
        "the cpu limit is 2",
        "we add 2 replicas",
        "I don't tolerate spot",
        "cpu is 500m and we pray",
        "cpu is 500m and I remove the affinity",
    ],
)
def test_a_what_if_that_is_only_partly_understood_is_not_simulated(text):
    assert what_if(f"what if {text}?") is None


@pytest.mark.parametrize(
    "text",
    ["thanks for the help", "it happened again yesterday", "why not restart?", "watch out", "what if it breaks?"],
)
def test_people_talking(text):
    heard = understand(text, CATALOGUE, True)
    assert heard.intent == "none" or heard.chance < SURE_UNASKED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on central", Question("pvc", "redis", "k8s-central-prd")),
        ("central", Question("pvc", "redis", "k8s-central-prd")),
        ("grafana", Question("pending", "grafana", "k8s-supply-prd")),
        ("kube state metrics on central prod", Question("pending", "kube-state-metrics", "k8s-central-prd")),
    ],
)
def test_a_new_subject_drops_the_old_ones_details(text, expected):
    got = inherit(names_only(text, CATALOGUE, EARLIER), EARLIER)
    assert (got.question, got.release, got.cluster) == (expected.question, expected.release, expected.cluster)
    assert (got.namespace, got.pod, got.pool) == (None, None, None)


@pytest.mark.parametrize(
    ("text", "pool"),
    [
        ("analytics", "analytics"),
        ("use `db-main`", "db-main"),
        ("It's the analytics pool.", "analytics"),
        ("the pool is highmem", "highmem"),
        ("it should run on the highmem pool", "highmem"),
        ("it should go on analytics, sorry about that", "analytics"),
        ("put it on dedicated=web", "dedicated=web"),
        ("use pool db-main please", "db-main"),
        ("analytics is the right one", "analytics"),
        ("analytics is full", None),
        ("not analytics", None),
        ("is it analytics?", None),
        ("use analytics or db-main", None),
        ("in general I would wait", None),
        ("it's general knowledge", None),
        ("wrong pool", None),
        ("the pool is full", None),
        ("let me look at the analytics pool", None),
        ("looking", None),
    ],
)
def test_an_owners_answer(text, pool):
    assert named_pool(text, POOLS) == pool


WORDS = "what if cpu memory is 5 2Gi 1kb add nodes replicas ٣ and , why not pool use the on compare ?"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(["", "what if "]), st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=4), max_size=8))
def test_any_text(start, words):
    text = start + " ".join(words)
    assert len(set(understand(text, CATALOGUE, True).intents)) == 3
    assert what_if(text) != WhatIf()
    assert named_pool(text, POOLS) != ""
    assert (names_only(text, CATALOGUE, EARLIER) or EARLIER).cluster in (None, *CATALOGUE.releases)
