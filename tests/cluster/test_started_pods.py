import json

from bot.cluster import decode
from bot.cluster.kinds import started_pods, trim
from bot.model.objects import pod_from
from tests.bench.cluster import Cluster
from tests.lab.random_cluster import RandomCluster
from tests.scheduler.builders import pod


def test_the_fast_path_for_started_pods_equals_the_slow_one():
    contents = [json.dumps(p).encode() for seed in range(10) for p in RandomCluster(seed, 34).bound]
    contents += [content() for kind, *_, content in Cluster(10, 0, 0).items() if kind == "Pod"]
    crashing = {"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}
    contents.append(json.dumps(pod(on="a", status=crashing, deleting=True)).encode())
    started = [content for content in contents if started_pods.decode(content)]
    assert len(started) > 700
    for content in started:
        slow = pod_from(trim.trimmed("Pod", "v1", content))
        assert decode.record("Pod", "v1", content) == decode.record("Pod", "v1", started_pods.reduced(content)) == slow
