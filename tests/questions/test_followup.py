import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.model.question import Catalogue, Inquiry, Question, WhatIf
from bot.questions.context import inherit, names_only
from bot.questions.followup import follow_up
from bot.questions.pool_answer import named_pool

CATALOGUE = Catalogue({"k8s-supply-prd": ("redis", "grafana"), "k8s-central-prd": ("redis", "kube-state-metrics")})
EARLIER = Question("pvc", "redis", "k8s-supply-prd", "cache", pod="redis-0", pool="caches")
POOLS = ("analytics", "db-main", "general", "dedicated=web")


@pytest.mark.parametrize(
    ("verb", "texts"),
    [
        ("again", ["again", "Still?", "is it still pending?", "can you check again please", "recheck", "and now?"]),
        ("help", ["help", "what can you do?"]),
        ("owners", ["who owns this?", "who's the owner", "who owns this cluster?", "who is on call?"]),
        ("watch", ["watch", "watch it", "tell me when it's running"]),
        ("unwatch", ["stop watching", "unwatch"]),
        ("file", ["full report", "give me the full report as a file", "export", "postmortem"]),
        ("page", ["page the owner", "escalate", "please escalate this"]),
    ],
)
def test_verbs(verb, texts):
    assert [follow_up(text, False).verb for text in texts] == [verb] * len(texts)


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
        ("compare with central", Inquiry("compare", "central")),
    ],
)
def test_inquiries(text, inquiry):
    assert follow_up(text, False).inquiry == inquiry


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
        ("replicas is 3", WhatIf(replicas=3)),
        ("it ran on pool general", WhatIf(pool="general")),
    ],
)
def test_what_if(text, change):
    assert follow_up(f"what if {text}?", True).inquiry.what_if == change


@pytest.mark.parametrize(
    "text",
    [
        "I lower cpu by 500m",
        "the cpu limit is 2",
        "we add 2 replicas",
        "I don't tolerate spot",
        "cpu is 500m and we pray",
    ],
)
def test_a_what_if_that_is_only_partly_understood_is_not_simulated(text):
    assert follow_up(f"what if {text}?", True).verb == "unclear_what_if"


@pytest.mark.parametrize(
    "text",
    ["thanks for the help", "it happened again yesterday", "why not restart?", "watch out", "what if it breaks?"],
)
def test_people_talking(text):
    assert follow_up(text, False) is None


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
    found = follow_up(text, True)
    assert found is None or (found.inquiry is not None) == (found.verb == "inquire")
    assert named_pool(text, POOLS) != ""
    assert (names_only(text, CATALOGUE, EARLIER) or EARLIER).cluster in (None, *CATALOGUE.releases)
