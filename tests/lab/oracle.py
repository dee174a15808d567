"""Asks a real kube-scheduler which filter plugins reject a pod on each node.

The scheduler reports only the first filter that fails, so it is started with one profile for each plugin, and each
pod is submitted once to each. An extender notes the nodes that passed and then turns them all down, so nothing is
ever bound and the cluster stays as it was. One more profile has all the default plugins. The extender notes whom it
would preempt on each node, and turns that down too.
"""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.lab.controlplane import ControlPlane, Object

PLUGINS = (
    "InterPodAffinity",
    "NodeAffinity",
    "NodeName",
    "NodePorts",
    "NodeResourcesFit",
    "NodeUnschedulable",
    "NodeVolumeLimits",
    "PodTopologySpread",
    "TaintToleration",
    "VolumeBinding",
    "VolumeRestrictions",
    "VolumeZone",
)
DEVICES, PREEMPTION = "DynamicResources", "DefaultPreemption"  # compared from 1.34 on
Verdicts = dict[str, dict[str, list[str]]]


def key(pod: Object) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _probe(pod: Object, plugin: str) -> Object:
    name = plugin.lower()
    metadata = pod["metadata"] | {"name": f"{pod['metadata']['name']}.{name}"}
    return pod | {"metadata": metadata, "spec": pod["spec"] | {"schedulerName": name}}


def verdicts(plane: ControlPlane, pods: list[Object], *flags: str) -> tuple[Verdicts, Verdicts]:
    """Maps namespace/pod and node to the plugins that reject it there, and to the UIDs of the pods that it would evict.

    `plane` must have no scheduler running. `flags` are for the one that is started.
    A pod on the cluster holds its nominated node only if its schedulerName is a plugin's name in lower case.
    """
    passed: dict[str, set[str]] = {}
    evicted: Verdicts = {}
    plugins = sorted([*PLUGINS, *[DEVICES] * (plane.minor >= 34)])
    profiles = [*plugins, *[PREEMPTION] * (plane.minor >= 34)]

    class Extender(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            args = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path.endswith("/preempt"):
                nodes = args["NodeNameToMetaVictims"].items()
                evicted.setdefault(key(args["Pod"]), {n: sorted(p["UID"] for p in own["Pods"]) for n, own in nodes})
            else:
                passed.setdefault(key(args["Pod"]), set(args["NodeNames"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"NodeNames": []}')

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Extender) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        _start_scheduler(plane, server.server_port, profiles, flags)
        try:
            # Older schedulers begin before their cache is full, so the first pod's verdict is not used.
            plane.create(_probe(pods[0], "NodeName") | {"metadata": pods[0]["metadata"] | {"name": "first"}})
            _wait_until_judged(plane)
            plane.create_all(_probe(pod, plugin) for pod in pods for plugin in profiles)
            _wait_until_judged(plane)
        finally:
            plane.stop("scheduler")
            server.shutdown()
    nodes = [node["metadata"]["name"] for node in plane.call("GET", "/api/v1/nodes")["items"]]
    rejected = {
        key(pod): {node: [p for p in plugins if node not in passed.get(key(_probe(pod, p)), ())] for node in nodes}
        for pod in pods
    }
    return rejected, {key(pod): evicted.get(key(_probe(pod, PREEMPTION)), {}) for pod in pods if PREEMPTION in profiles}


def _start_scheduler(plane: ControlPlane, extender_port: int, profiles: list[str], flags: tuple[str, ...]) -> None:
    def profile(plugin: str) -> Object:
        if plugin == PREEMPTION:
            return {"schedulerName": plugin.lower()}
        enabled = [{"name": name} for name in ("PrioritySort", "DefaultBinder", plugin)]
        plugins = {"multiPoint": {"disabled": [{"name": "*"}], "enabled": enabled}}
        return {"schedulerName": plugin.lower(), "plugins": plugins}

    extender = {"urlPrefix": f"http://127.0.0.1:{extender_port}", "filterVerb": "filter", "nodeCacheCapable": True}
    extender["preemptVerb"] = "preempt"
    config = {
        "apiVersion": f"kubescheduler.config.k8s.io/{'v1' if plane.minor >= 25 else 'v1beta3'}",
        "kind": "KubeSchedulerConfiguration",
        "percentageOfNodesToScore": 100,
        "podInitialBackoffSeconds": 600,
        "podMaxBackoffSeconds": 600,
        "leaderElection": {"leaderElect": False},
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 1000, "burst": 1000},
        "profiles": [profile(plugin) for plugin in profiles],
        "extenders": [extender],
    }
    (plane.dir / "oracle.json").write_text(json.dumps(config))
    plane.start_scheduler(f"--config={plane.dir / 'oracle.json'}", *flags)


def _wait_until_judged(plane: ControlPlane) -> None:
    deadline = time.monotonic() + 600
    while time.monotonic() < deadline and plane.processes["scheduler"].poll() is None:
        time.sleep(1)
        pods = plane.call("GET", "/api/v1/pods?fieldSelector=spec.nodeName=,spec.schedulerName!=default-scheduler")
        if all(pod["status"].get("conditions") for pod in pods["items"]):
            return
    log = (plane.dir / "scheduler.log").read_text()
    raise RuntimeError(log[log.find("panic") :][:3000] if "panic" in log else log[-2000:])
