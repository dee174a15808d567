"""Plants releases on a real control plane with real helm, and carries out the bot's fixes as a person would."""

import asyncio
import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import yaml

from bot.app.engine import Engine
from bot.config.repo import RepoConfig
from bot.config.schema import ClusterConfig, Config
from bot.model.question import Inquiry, Question
from tests.diagnosis.world import ZONE, Answer
from tests.lab.controlplane import ControlPlane
from tests.lab.install import tool
from tests.sources.repos import application, git

CHARTS = Path(__file__).parents[1] / "cases/repo/charts"


@contextlib.contextmanager
def staged(folder):
    with ControlPlane() as plane:
        plane.start_scheduler()
        plane.start_controllers()
        yield Stage(plane, folder)


class Stage:
    def __init__(self, plane, folder):
        self.plane, self.repo, self.charts = plane, folder, {}
        shutil.copytree(CHARTS, folder / "charts")
        (folder / "argocd").mkdir()
        repo = RepoConfig(path=str(folder), helm=str(tool("helm")))
        self.config = Config(repo=repo, clusters={"lab": ClusterConfig(kubeconfig=str(plane.kubeconfig))})

    def create(self, kind, name, namespace=None, api="v1", labels=None, **body):
        meta = {"name": name, "labels": labels or {}} | ({"namespace": namespace} if namespace else {})
        return self.plane.create({"apiVersion": api, "kind": kind, "metadata": meta, **body})

    def namespace(self, name, **labels):
        if not any(ns["metadata"]["name"] == name for ns in self.plane.call("GET", "/api/v1/namespaces")["items"]):
            self.create("Namespace", name, labels=labels)

    def pool(self, name, zones="ab", *, pods="110", taints=(), fenced=True, **spec):
        own = [{"key": "dedicated", "value": name, "effect": "NoSchedule"}] * fenced
        more = [{"key": key, "effect": "NoSchedule"} for key in taints]
        room = {"cpu": "4", "memory": "16Gi", "ephemeral-storage": "50Gi", "pods": pods}
        for n, zone in enumerate(zones):
            labels = {"kubernetes.io/hostname": f"{name}-{n}", ZONE: zone} | ({"dedicated": name} if fenced else {})
            status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
            self.create("Node", f"{name}-{n}", labels=labels, spec={"taints": own + more, **spec}, status=status)

    def tenant(self, name, node, cpu="0", container=None, namespace="default", **spec):
        container = {"name": "main", "image": "tenant:1", "resources": {"requests": {"cpu": cpu}}, **(container or {})}
        self.create("Pod", name, namespace, spec={"nodeName": node, "containers": [container], **spec})

    def write(self, name, values, chart="service"):
        self.charts[name] = chart
        path = self.repo / f"helm-overrides/lab/{name}/custom-values.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(values, sort_keys=False))
        helm = {"releaseName": name, "valueFiles": [f"../../{path.relative_to(self.repo)}"]}
        spec = {"destination": {"name": "lab", "namespace": name}, "source": {"path": f"charts/{chart}", "helm": helm}}
        (self.repo / f"argocd/{name}.yaml").write_text(yaml.safe_dump(application(name, spec)))

    def kubectl(self, name, *args, stdin=None):
        command = [tool("kubectl"), "--kubeconfig", self.plane.kubeconfig, "--cache-dir", self.plane.dir / "kubectl"]
        done = subprocess.run([*command, "-n", name, *args], input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()

    def sync(self, name):
        values = f"helm-overrides/lab/{name}/custom-values.yaml"
        command = [tool("helm"), "template", name, f"charts/{self.charts[name]}", "-f", values]
        manifests = subprocess.run(command, cwd=self.repo, check=True, capture_output=True).stdout
        self.kubectl(name, "apply", "--validate=false", "-f", "-", stdin=manifests)

    def install(self, name, values, chart="service"):
        self.namespace(name)
        self.write(name, values, chart)
        self.sync(name)

    def pods(self, name):
        return self.plane.call("GET", f"/api/v1/namespaces/{name}/pods")["items"]

    def play_kubelet(self, name):
        self.plane.run_bound_pods()
        for pod in self.pods(name):
            if "deletionTimestamp" in pod["metadata"]:
                self.kubectl(
                    name, "delete", "pod", pod["metadata"]["name"], "--force", "--ignore-not-found", "--wait=false"
                )

    def until(self, name, read, good):
        """Polls, playing the kubelet's part, and gives the last reading whether or not it is good."""
        deadline = time.monotonic() + 60
        while True:
            self.play_kubelet(name)
            seen = read()
            if good(seen) or time.monotonic() > deadline:
                return seen
            time.sleep(0.2)

    def running(self, name, count):
        def ready():
            return [pod for pod in self.pods(name) if pod["status"]["phase"] == "Running"]

        assert len(self.until(name, ready, lambda pods: len(pods) == count)) == count

    def ask(self, name, inquiry=None):
        async def run():
            async with Engine(self.config) as engine:
                question = Question("pending", name, "lab")
                return await engine.inquire(question, inquiry) if inquiry else Answer(await engine.answer(question))

        return asyncio.run(run())

    def diagnosed(self, name, codes):
        answer = self.until(name, lambda: self.ask(name), lambda answer: answer.codes == codes)
        assert answer.codes == codes, answer.text
        for command in answer.step.commands if answer.step else ():
            if not command.mutates:
                self.paste(command)
        return answer

    def paste(self, command):
        """Runs a command of a report in a real shell."""
        environment = {"PATH": f"{tool('kubectl').parent}:{os.environ['PATH']}", "HOME": str(self.plane.dir)}
        environment["KUBECONFIG"] = str(self.plane.kubeconfig)
        done = subprocess.run(["sh", "-c", command.run], env=environment, capture_output=True, text=True, timeout=30)
        assert done.returncode == 0, f"{command.run}\n{done.stderr}"
        return done.stdout

    def merge_the_fix(self, name):
        patch = self.ask(name, Inquiry("diff")).code
        git(self.repo, "apply", "--unidiff-zero", stdin=patch.encode())
