"""A company's GitOps repo in each layout, and what its deployer would apply, by the real helm and kustomize."""

import json
import subprocess
from pathlib import Path

import yaml

from tests.trial.company import CLUSTER, OTHER_CLUSTER, placement, pool_label

URL = "https://git.example.com/platform/gitops.git"
PLACEMENT = ("nodeSelector", "tolerations", "affinity")
DEFAULTS = {
    "image": "",
    "replicaCount": 1,
    "resources": {},
    "nodeSelector": {},
    "tolerations": [],
    "affinity": {},
    "topologySpreadConstraints": [],
    "strategy": {},
    "hostPort": 0,
    "priorityClassName": "",
    "podManagementPolicy": "OrderedReady",
    "securityContext": {},
    "sidecar": {"enabled": False, "resources": {}},
    "persistence": {"enabled": False, "storageClass": "", "size": "10Gi"},
}


class Plain(yaml.CSafeDumper):
    def ignore_aliases(self, data):
        return True


def dump(*documents):
    return yaml.dump_all(documents, Dumper=Plain, sort_keys=False)


def load(text):
    return [document for document in yaml.load_all(text, yaml.CSafeLoader) if document]


def run(folder, *command, stdin=""):
    done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)}: {done.stderr.strip()}")
    return done.stdout


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def resource(api, kind, name, namespace, spec):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def kustomization(**fields):
    return dump({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", **fields})


class Layout:
    """`values` are always by workload name. Each of their keys keeps to one layer, which the seed picks."""

    manager = "argocd-controller"

    def __init__(self, rng, company, root):
        self.company, self.root, self.release = company, root, company.release
        self.chart = f"charts/{company.release}"
        self.shared = {key for key in DEFAULTS if key not in PLACEMENT and rng.random() < 0.5}
        self.tracks_by_label = rng.random() < 0.3

    def git(self, *arguments, stdin=""):
        settings = ("user.name=Release Author", "user.email=author@example.com", "commit.gpgsign=false")
        return run(self.root, "git", *(part for s in settings for part in ("-c", s)), *arguments, stdin=stdin).strip()

    def commit(self, subject, files=None):
        write(self.root, files or {})
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main", "--template=")
            self.git("remote", "add", "origin", URL)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return (self.root / ".git/refs/heads/main").read_text().strip()

    def nested(self, values, keep=lambda key: True):
        """As the chart reads them."""
        tree = {}
        for workload in self.company.workloads:
            own = {key: value for key, value in values[workload.name].items() if keep(key)}
            tree |= {workload.key: own} if workload.key and own else own
        return tree

    def elsewhere(self, values):
        """The other cluster's values, where pools are labelled in another style."""
        company, theirs = self.company, {}
        for workload in company.workloads:
            label = pool_label(company.other_style, company.cloud, workload.pool.name)
            kept = {key: value for key, value in values[workload.name].items() if key not in PLACEMENT}
            theirs[workload.name] = kept | placement(workload, label, workload.pool.tainted and label)
        return theirs

    def chart_files(self):
        files = {
            "Chart.yaml": dump({"apiVersion": "v2", "name": self.release, "version": "1.0.0"}),
            "values.yaml": dump(self.nested({workload.name: DEFAULTS for workload in self.company.workloads})),
            "templates/_workload.tpl": (Path(__file__).parent / "workload.tpl").read_text(),
        }
        for workload in self.company.workloads:
            values = f".Values.{workload.key}".rstrip(".")
            given = f'"values" {values} "kind" "{workload.kind}" "name" "{workload.name}" "release" .Release.Name'
            files[f"templates/{workload.name}.yaml"] = f'{{{{ include "workload" (dict {given}) }}}}\n'
        return {f"{self.chart}/{name}": text for name, text in files.items()}

    def helm(self, folder, value_files=(), values=None):
        flags = [part for name in (*value_files, "-") for part in ("-f", name)]
        command = ("helm", "template", self.release, self.chart, "-n", self.company.namespace, *flags)
        return load(run(folder, *command, stdin=json.dumps(values or {})))

    def application(self, cluster, **source):
        destination = {"name": cluster, "namespace": self.company.namespace}
        source = {"repoURL": URL, "targetRevision": "main", **source}
        spec = {"project": "default", "destination": destination, "source": source}
        name = f"{self.release}-{cluster}"
        return {f"argocd/{name}.yaml": dump(resource("argoproj.io/v1alpha1", "Application", name, "argocd", spec))}

    def mark(self, obj):
        meta, application = obj["metadata"], f"{self.release}-{CLUSTER}"
        if self.tracks_by_label:
            meta.setdefault("labels", {})["argocd.argoproj.io/instance"] = application
            return
        group = obj["apiVersion"].rpartition("/")[0]
        tracking = f"{application}:{group}/{obj['kind']}:{meta['namespace']}/{meta['name']}"
        meta.setdefault("annotations", {})["argocd.argoproj.io/tracking-id"] = tracking

    def manifests(self):
        objects = self.render()
        for obj in objects:
            obj["metadata"]["namespace"] = self.company.namespace
            self.mark(obj)
        return objects


class Helm(Layout):
    """One values file for each release and cluster, under Argo CD."""

    def own_file(self, cluster=CLUSTER):
        return f"helm-overrides/{cluster}/{self.release}/custom-values.yaml"

    def layers(self, cluster, values):
        return {self.own_file(cluster): self.nested(values)}

    def files(self, values, healthy):
        files = self.chart_files()
        for cluster, its in ((OTHER_CLUSTER, self.elsewhere(healthy)), (CLUSTER, values)):
            layers = self.layers(cluster, its)
            helm = {"releaseName": self.release, "valueFiles": [f"../../{name}" for name in layers]}
            files |= {name: dump(layer) for name, layer in layers.items()}
            files |= self.application(cluster, path=self.chart, helm=helm)
        return files

    def render(self):
        [application] = load((self.root / f"argocd/{self.release}-{CLUSTER}.yaml").read_text())
        helm = application["spec"]["source"]["helm"]
        return self.helm(self.root, [f"{self.chart}/{name}" for name in helm["valueFiles"]], helm.get("valuesObject"))


class Layered(Helm):
    """Common, environment and cluster values under Argo CD. The common requests are always overridden."""

    def own_file(self, cluster=CLUSTER):
        return f"values/cluster/{cluster}/{self.release}.yaml"

    def layers(self, cluster, values):
        common = {name: {"resources": {"requests": {"cpu": "50m", "memory": "64Mi"}}} for name in values}
        environment = "prod" if cluster == CLUSTER else "stage"
        return {
            f"values/common/{self.release}.yaml": self.nested(common),
            f"values/env/{environment}/{self.release}.yaml": self.nested(values, lambda key: key in self.shared),
            self.own_file(cluster): self.nested(values, lambda key: key not in self.shared),
        }


class Kustomize(Layout):
    """A base of plain manifests, and a patch in each cluster's overlay, under Argo CD."""

    def own_file(self, cluster=CLUSTER):
        return f"apps/{self.release}/overlays/{cluster}/patch.yaml"

    def files(self, values, healthy):
        scratch = self.root.with_name("chart")  # the chart only writes the manifests, and is not in the repo
        write(scratch, self.chart_files())
        objects = self.helm(scratch, values=self.nested(values))
        theirs, patches = self.elsewhere(healthy), {CLUSTER: [], OTHER_CLUSTER: []}
        for obj in objects:
            if obj["kind"] != "PersistentVolumeClaim":
                name = obj["metadata"]["name"]
                other = {"template": {"spec": {key: theirs[name][key] for key in PLACEMENT if key in theirs[name]}}}
                head = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": {"name": name}}
                patches[CLUSTER].append(head | {"spec": self._lift(obj["spec"])})
                patches[OTHER_CLUSTER].append(head | {"spec": other})
        base = f"apps/{self.release}/base"
        files = {f"{base}/{obj['metadata']['name']}.yaml": dump(obj) for obj in objects}
        files[f"{base}/kustomization.yaml"] = kustomization(resources=[Path(name).name for name in files])
        for cluster, its in patches.items():
            overlay = str(Path(self.own_file(cluster)).parent)
            files[self.own_file(cluster)] = dump(*its)
            files[f"{overlay}/kustomization.yaml"] = kustomization(
                namespace=self.company.namespace, resources=["../../base"], patches=[{"path": "patch.yaml"}]
            )
            files |= self.application(cluster, path=overlay)
        return files

    def _lift(self, spec):
        """Moves this cluster's own fields out of a base's spec."""
        pod = spec["template"]["spec"]
        own = {key: pod.pop(key) for key in PLACEMENT if key in pod}
        if "resources" not in self.shared:
            own["containers"] = [{"name": c["name"], "resources": c.pop("resources")} for c in pod["containers"]]
        replicas = (
            {"replicas": spec.pop("replicas")} if "replicas" in spec and "replicaCount" not in self.shared else {}
        )
        return replicas | {"template": {"spec": own}}

    def render(self):
        return load(run(self.root, "kustomize", "build", str(Path(self.own_file()).parent)))


class Flux(Layout):
    """A HelmRelease in a base, patched for each cluster."""

    manager = "helm-controller"

    def own_file(self, cluster=CLUSTER):
        return f"apps/{cluster}/{self.release}-patch.yaml"

    def _release(self, spec):
        return dump(resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", self.release, self.company.namespace, spec))

    def files(self, values, healthy):
        source, base = {"kind": "GitRepository", "name": "flux-system"}, f"apps/base/{self.release}"
        chart = {"spec": {"chart": f"./{self.chart}", "sourceRef": source | {"namespace": "flux-system"}}}
        shared = self.nested(values, lambda key: key in self.shared)
        files = self.chart_files()
        files[f"{base}/release.yaml"] = self._release({"interval": "30m", "chart": chart, "values": shared})
        files[f"{base}/kustomization.yaml"] = kustomization(resources=["release.yaml"])
        for cluster, its in ((OTHER_CLUSTER, self.elsewhere(healthy)), (CLUSTER, values)):
            own, patch = self.nested(its, lambda key: key not in self.shared), self.own_file(cluster)
            files[patch] = self._release({"values": own})
            files[f"apps/{cluster}/kustomization.yaml"] = kustomization(
                resources=[f"../base/{self.release}"], patches=[{"path": Path(patch).name}]
            )
            origin = {"interval": "1m", "url": URL, "ref": {"branch": "main"}}
            entries = [resource("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", "flux-system", origin)]
            for name, path in (("flux-system", f"./clusters/{cluster}"), ("apps", f"./apps/{cluster}")):
                spec = {"interval": "10m", "path": path, "prune": True, "sourceRef": source}
                entries.append(resource("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "flux-system", spec))
            files[f"clusters/{cluster}/flux-system/gotk-sync.yaml"] = dump(*entries[:2])
            files[f"clusters/{cluster}/apps.yaml"] = dump(entries[2])
        return files

    def render(self):
        [release] = load(run(self.root, "kustomize", "build", f"apps/{CLUSTER}"))
        return self.helm(self.root, values=release["spec"]["values"])

    def mark(self, obj):
        meta, namespace = obj["metadata"], self.company.namespace
        meta["labels"] |= {
            "app.kubernetes.io/managed-by": "Helm",
            "helm.toolkit.fluxcd.io/name": self.release,
            "helm.toolkit.fluxcd.io/namespace": namespace,
        }
        meta["annotations"] = {"meta.helm.sh/release-name": self.release, "meta.helm.sh/release-namespace": namespace}


LAYOUTS = {"helm": Helm, "layered": Layered, "kustomize": Kustomize, "flux": Flux}
