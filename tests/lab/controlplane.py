"""A real Kubernetes control plane on loopback: etcd, API server, scheduler, controllers.

There is no kubelet: nodes are API objects, and `run_bound_pods` plays the kubelet's part.
`python -m tests.lab.controlplane [VERSION]` prints a kubeconfig's path and runs until interrupted.
"""

import contextlib
import http.client
import json
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

from tests.lab import install

Object = dict[str, Any]
# Without kubelets the node lifecycle controller would mark every node unreachable.
CONTROLLERS = "*,-nodelifecycle,-podgc,-ttl,-attachdetach,-endpoint,-endpointslice"
USERS = ("reader", "guest", "visitor")  # they may do nothing until a test grants it
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [
        {"level": "None", "userGroups": ["system:masters"]},
        {"level": "Metadata", "omitStages": ["ResponseStarted", "ResponseComplete"]},
    ],
}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class ControlPlane:
    """`kubeconfig` is the administrator's. Its one context is called `name`."""

    def __init__(self, version: str = "1.34.3", name: str = "lab", flags: Iterable[str] = ()) -> None:
        self.version, self.name, self.flags = version, name, tuple(flags)
        self.minor = int(version.split(".")[1])
        self.bin = install.server(version)
        self.dir = Path(tempfile.mkdtemp(prefix="controlplane-"))
        self.kubeconfig = self.dir / "kubeconfig"
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self.tokens = {user: secrets.token_hex(16) for user in ("admin", *USERS)}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.tls = ssl._create_unverified_context()
        self.discovered: dict[str, dict[str, Any]] = {}
        self._local = threading.local()

    def __enter__(self) -> Self:
        try:
            self.start_api_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(list(self.processes)):
            self.stop(name)
        shutil.rmtree(self.dir, ignore_errors=True)

    def spawn(self, name: str, *argv: str) -> None:
        with open(self.dir / f"{name}.log", "ab") as log:
            self.processes[name] = subprocess.Popen(argv, stdout=log, stderr=log)

    def stop(self, name: str) -> None:
        """Kills etcd, apiserver, scheduler or controllers."""
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def _start_etcd(self) -> None:
        peer = f"http://127.0.0.1:{free_port()}"
        self.spawn(
            "etcd",
            str(install.tool("etcd")),
            f"--data-dir={self.dir}/etcd",
            "--unsafe-no-fsync",
            "--quota-backend-bytes=8000000000",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        subprocess.run(["openssl", "genrsa", "-out", self.dir / "sa.key", "2048"], check=True, capture_output=True)
        groups = {"admin": ",system:masters"}
        lines = (f"{token},{user},{user}{groups.get(user, '')}\n" for user, token in self.tokens.items())
        (self.dir / "tokens.csv").write_text("".join(lines))
        (self.dir / "audit-policy.json").write_text(json.dumps(AUDIT_POLICY))
        self._write_kubeconfig(self.kubeconfig, self.tokens["admin"], self.name)

    def start_api_server(self) -> None:
        """Also after `stop("apiserver")`, on the same port and with the same objects."""
        if "etcd" not in self.processes:
            self._start_etcd()
        self.spawn(
            "apiserver",
            str(self.bin / "kube-apiserver"),
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--cert-dir={self.dir}/certs",
            f"--token-auth-file={self.dir}/tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--service-cluster-ip-range=127.96.0.0/16",
            f"--service-account-key-file={self.dir}/sa.key",
            f"--service-account-signing-key-file={self.dir}/sa.key",
            "--service-account-issuer=https://127.0.0.1",
            "--disable-admission-plugins=TaintNodesByCondition",
            f"--audit-policy-file={self.dir}/audit-policy.json",
            f"--audit-log-path={self.dir}/audit.log",
            *self.flags,
        )
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline and self.processes["apiserver"].poll() is None:
            try:
                self.call("GET", "/readyz")
                self.call("GET", "/api/v1/namespaces/default")
                return
            except (OSError, RuntimeError):
                time.sleep(0.2)
        raise RuntimeError((self.dir / "apiserver.log").read_text()[-2000:])

    def start_scheduler(self, *flags: str) -> None:
        program = str(self.bin / "kube-scheduler")
        self.spawn("scheduler", program, f"--kubeconfig={self.kubeconfig}", "--secure-port=0", *flags)

    def start_controllers(self, *flags: str, controllers: str = CONTROLLERS) -> None:
        self.spawn(
            "controllers",
            str(self.bin / "kube-controller-manager"),
            f"--kubeconfig={self.kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            f"--controllers={controllers}",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
            "--pvclaimbinder-sync-period=1s",
            f"--flex-volume-plugin-dir={self.dir}/flex",
            f"--service-account-private-key-file={self.dir}/sa.key",
            *flags,
        )

    def _write_kubeconfig(self, path: Path, token: str, context: str) -> Path:
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": context,
            "clusters": [{"name": context, "cluster": {"server": self.url, "insecure-skip-tls-verify": True}}],
            "users": [{"name": "user", "user": {"token": token}}],
            "contexts": [{"name": context, "context": {"cluster": context, "user": "user"}}],
        }
        path.write_text(json.dumps(config))
        return path

    def user_kubeconfig(self, user: str = "reader", rules: Iterable[Object] = (), context: str = "") -> Path:
        """For one of USERS, who is granted these ClusterRole rules."""
        if rules := list(rules):
            rbac, name = "rbac.authorization.k8s.io", f"{user}-{secrets.token_hex(4)}"
            head = {"apiVersion": f"{rbac}/v1", "metadata": {"name": name}}
            self.create({**head, "kind": "ClusterRole", "rules": rules})
            role = {"apiGroup": rbac, "kind": "ClusterRole", "name": name}
            subjects = [{"apiGroup": rbac, "kind": "User", "name": user}]
            self.create({**head, "kind": "ClusterRoleBinding", "roleRef": role, "subjects": subjects})
            first = rules[0]
            asked = {"verb": first["verbs"][0], "group": first["apiGroups"][0], "resource": first["resources"][0]}
            review = {"spec": {"user": user, "resourceAttributes": asked}}
            reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
            while not first.get("resourceNames") and not self.call("POST", reviews, review)["status"]["allowed"]:
                time.sleep(0.05)
        return self._write_kubeconfig(self.dir / f"kubeconfig-{user}", self.tokens[user], context or self.name)

    def service_account_kubeconfig(self, namespace: str, name: str, context: str = "") -> Path:
        """For a ServiceAccount, which is made if need be. It may do what its bindings allow."""
        self.namespace(namespace)
        self.ensure({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}})
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        token = self.call("POST", path, {"spec": {"expirationSeconds": 7200}})["status"]["token"]
        return self._write_kubeconfig(self.dir / f"kubeconfig-{namespace}-{name}", token, context or self.name)

    def audit(self, user: str | None = None) -> list[Object]:
        """One audit event (`verb`, `requestURI`, `user`) for each request. The administrator's are not logged."""
        lines = (self.dir / "audit.log").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if user in (None, event["user"].get("username"))]

    def call(self, method: str, path: str, body: Any = None, patch: str = "merge-patch+json") -> Any:
        """One request as the administrator. Raises RuntimeError, with the status, when it is refused."""
        kind = f"application/{patch}" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.tokens['admin']}", "Content-Type": kind}
        while True:
            kept, self._local.connection = getattr(self._local, "connection", None), None
            connection = kept or http.client.HTTPSConnection("127.0.0.1", self.port, timeout=120, context=self.tls)
            try:
                connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
                reply = connection.getresponse()
                content = reply.read()
                break
            except OSError:
                connection.close()
                if not kept:  # a kept connection may have been closed by the server
                    raise
        self._local.connection = connection
        if reply.status >= 400:
            raise RuntimeError(f"{method} {path}: {reply.status} {content.decode()[:600]}")
        return json.loads(content) if content.startswith(b"{") else content.decode()

    def watch(self, path: str) -> Iterator[Object]:
        """The events of a collection, starting with the objects that it holds, for up to a day."""
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)
        headers = {"Authorization": f"Bearer {self.tokens['admin']}"}
        with contextlib.closing(connection), contextlib.suppress(http.client.IncompleteRead):
            connection.request("GET", f"{path}?watch=true&resourceVersion=0&timeoutSeconds=86400", headers=headers)
            yield from (json.loads(line) for line in connection.getresponse() if line.endswith(b"\n"))

    def collection(self, obj: Object) -> str:
        version = obj["apiVersion"]
        root = "/api/v1" if version == "v1" else f"/apis/{version}"
        if obj["kind"] not in self.discovered.get(version, {}):
            resources = self.call("GET", root)["resources"]
            self.discovered[version] = {r["kind"]: r for r in resources if "/" not in r["name"]}
        resource = self.discovered[version][obj["kind"]]
        scope = f"/namespaces/{obj['metadata'].get('namespace', 'default')}" if resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}"

    def create(self, obj: Object) -> Object:
        """Creates an object, then writes its status, which the API server drops on creation."""
        path = self.collection(obj)
        created = self.call("POST", path, obj)
        if "status" in obj and obj["kind"] != "Node":
            self.call("PATCH", f"{path}/{created['metadata']['name']}/status", {"status": obj["status"]})
        return created

    def apply(self, obj: Object, manager: str) -> Object:
        """A server-side apply that takes over the fields of other managers, as a deployer's does."""
        path = f"{self.collection(obj)}/{obj['metadata']['name']}?fieldManager={manager}&force=true"
        return self.call("PATCH", path, obj, "apply-patch+yaml")

    def create_all(self, objects: Iterable[Object]) -> list[Object]:
        """In no particular order."""
        with ThreadPoolExecutor(6) as threads:
            return list(threads.map(self.create, objects))

    def ensure(self, obj: Object) -> None:
        try:
            self.create(obj)
        except RuntimeError as error:
            if " 409 " not in str(error):
                raise

    def delete(self, obj: Object) -> None:
        self.call("DELETE", f"{self.collection(obj)}/{obj['metadata']['name']}?gracePeriodSeconds=0")

    def namespace(self, name: str, labels: dict[str, str] | None = None) -> None:
        """A namespace that admits pods even when no controllers run."""
        self.ensure({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels or {}}})
        self.ensure({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}})

    def run_bound_pods(self) -> None:
        for pod in self.call("GET", "/api/v1/pods?fieldSelector=status.phase=Pending")["items"]:
            if not pod["spec"].get("nodeName") or "containerStatuses" in pod["status"]:
                continue
            meta = pod["metadata"]
            path = f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}/status"
            try:
                self.call("PATCH", path, {"status": running_status(pod)})
            except RuntimeError as error:
                if " 404 " not in str(error):
                    raise


def running_status(pod: Object) -> Object:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    conditions = [
        {"type": kind, "status": "True", "lastTransitionTime": now}
        for kind in ("Initialized", "Ready", "ContainersReady", "PodScheduled")
    ]
    started = {"imageID": "", "ready": True, "restartCount": 0, "state": {"running": {"startedAt": now}}}
    containers = [{"name": c["name"], "image": c["image"], **started} for c in pod["spec"]["containers"]]
    return {"phase": "Running", "startTime": now, "conditions": conditions, "containerStatuses": containers}


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ControlPlane(*sys.argv[1:2]) as plane:
        plane.start_scheduler()
        plane.start_controllers()
        print(plane.kubeconfig, flush=True)
        while True:
            plane.run_bound_pods()
            time.sleep(0.5)
