"""The benchmark's rows on large repos: `python -m tests.bench.repos`."""

import argparse
import contextlib
import gc
import json
import resource
import subprocess
import tempfile
from pathlib import Path
from statistics import mean, median

from bot.config.repo import RepoConfig
from bot.model.fields import Field, FieldEdit
from bot.sources import process
from bot.sources.for_release import source_for
from bot.sources.repo import Repo
from tests.sources.repos import chart, commit, real_programs

CLUSTERS = 10
SAMPLE = 10  # releases of each deployer whose own tool is timed
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: %s
spec:
  replicas: 2
  template:
    spec:
      nodeSelector: %s
      containers:
        - name: main
          image: registry.example.com/app:1.0.0
"""
CHART = chart(
    "charts/app", "nodeSelector: {}", app=DEPLOYMENT % ("{{ .Release.Name }}", "{{ toJson .Values.nodeSelector }}")
)


def application(name, cluster, source):
    return f"""\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {name}-{cluster}
  namespace: argocd
spec:
  project: default
  destination:
    name: {cluster}
    namespace: {name}
  source: {json.dumps({"repoURL": "https://git.example.com/gitops.git", "targetRevision": "main", **source})}
"""


def selector(pool):
    return f"nodeSelector:\n  pool: {pool}\n"


def layered_helm(cluster, name):
    own = f"helm-overrides/{cluster}/{name}/custom-values.yaml"
    source = {"path": "charts/app", "helm": {"releaseName": name, "valueFiles": ["/common.yaml", f"/{own}"]}}
    return {
        "common.yaml": "replicas: 2",
        own: selector(name),
        f"argocd/{cluster}/{name}.yaml": application(name, cluster, source),
    }


def overlay(cluster, name):
    folder = f"apps/{name}/overlays/{cluster}"
    return {
        f"apps/{name}/base/kustomization.yaml": "resources: [app.yaml]",
        f"apps/{name}/base/app.yaml": DEPLOYMENT % (name, "{}"),
        f"{folder}/kustomization.yaml": "resources: [../../base]\npatches: [{path: pool.yaml}]",
        f"{folder}/pool.yaml": DEPLOYMENT % (name, f"{{pool: on-{cluster}}}"),
        f"argocd/{cluster}/{name}.yaml": application(name, cluster, {"path": folder}),
    }


def generated(cluster, name):
    helm = {"releaseName": "{{ .path.basename | lower }}", "valueFiles": ["/{{ .path.path }}/values.yaml"]}
    destination = {"name": "{{ index .path.segments 1 }}", "namespace": "{{ .path.basename }}"}
    template = {
        "metadata": {"name": "{{ .path.basename }}-{{ index .path.segments 1 }}"},
        "spec": {"destination": destination, "source": {"path": "charts/app", "helm": helm}},
    }
    spec = {
        "goTemplate": True,
        "generators": [{"git": {"directories": [{"path": "services/*/*"}]}}],
        "template": template,
    }
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": "all"}, "spec": spec}
    return {"argocd/services.yaml": json.dumps(owner), f"services/{cluster}/{name}/values.yaml": selector(name)}


def flux(cluster, names):
    release = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %s, namespace: apps}
spec:
  chart: {spec: {chart: ./charts/app, sourceRef: {kind: GitRepository, name: flux-system}}}
  values:
    nodeSelector:
      pool: %s
"""
    applies = f"""\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: apps, namespace: flux-system}}
spec: {{path: ./flux/{cluster}, sourceRef: {{kind: GitRepository, name: flux-system}}}}
"""
    files = {f"flux/base/{name}.yaml": release % (name, "general") for name in names}
    files |= {f"flux/{cluster}/{name}.yaml": release % (name, f"on-{cluster}") for name in names}
    files["flux/base/kustomization.yaml"] = json.dumps({"resources": [f"{name}.yaml" for name in names]})
    patches = [{"path": f"{name}.yaml"} for name in names]
    files[f"flux/{cluster}/kustomization.yaml"] = json.dumps({"resources": ["../base"], "patches": patches})
    return files | {f"clusters/{cluster}/apps.yaml": applies}


def mixed(releases):
    """A quarter each: Applications of layered values, of overlays and of an ApplicationSet, and HelmReleases."""
    files, numbers = dict(CHART), range(releases // CLUSTERS // 4)
    for cluster in (f"c{number}" for number in range(CLUSTERS)):
        for n in numbers:
            files |= layered_helm(cluster, f"helm{n}") | overlay(cluster, f"kust{n}") | generated(cluster, f"set{n}")
        files |= flux(cluster, [f"flux{n}" for n in numbers])
    return files


def cpu():
    """Of this process and of the programs that it ran."""
    own, children = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return own.ru_utime + own.ru_stime + children.ru_utime + children.ru_stime


def cost(work):
    gc.collect()
    before = cpu()
    work()
    return cpu() - before


@contextlib.contextmanager
def renders():
    """Collects the command of each run of helm or kustomize."""
    runs, real = [], process.exchange

    def counted(child, name, *arguments):
        runs.extend([child.args] * (name != "git"))
        return real(child, name, *arguments)

    process.exchange = counted
    try:
        yield runs
    finally:
        process.exchange = real


def opened(root):
    return Repo(RepoConfig(path=str(root), cache_dir=str(root.parent / "cache"), **real_programs()))


def fix(repo, name):
    """What a question asks of the repo: a render, the line, a fix and the fix's render."""
    checkout = repo.checkout()
    source = source_for(checkout, checkout.release("c0", name), ())
    field = Field("Deployment", name, "", ("spec", "template", "spec", "nodeSelector"))
    if not (
        source.locate(field) and "mended" in repr(source.render(source.patch([FieldEdit(field, {"pool": "mended"})])))
    ):
        raise RuntimeError(f"{name} was not fixed")


def own_tools(root):
    """The mean CPU of one release's render by the deployer's tool. Flux's kustomize builds are left out."""
    programs = real_programs()
    helm = [programs["helm"], "template", "one", "charts/app", "-f", "helm-overrides/c0/helm0/custom-values.yaml"]
    kustomize = [programs["kustomize"], "build", "apps/kust0/overlays/c0"]
    commands = [helm, helm, helm, kustomize] * SAMPLE
    return mean(
        cost(lambda c=command: subprocess.run(c, cwd=root, check=True, capture_output=True)) for command in commands
    )


def mixed_rows(root, releases):
    commit(root, mixed(releases))
    repo = opened(root)
    seconds, tools = cost(lambda: repo.checkout().releases()), own_tools(root) * releases
    if (found := sum(map(len, repo.checkout().releases().values()))) != releases:
        raise RuntimeError(f"{found} of {releases} releases were found")
    result = f"{seconds:.1f} s of CPU, {seconds / tools:.1%} of {tools:.0f} s"
    yield f"discovery of {releases:,} releases, against the tools once for each", (result, "10%", seconds <= tools / 10)
    names, counts = ("helm0", "kust0", "set0", "flux0"), []
    for name in names:
        with renders() as runs:
            fix(repo, name)
        counts.append(len(runs))
        if others := [run for run in runs if "template" in run and run[-2] not in (name, "t")]:
            raise RuntimeError(f"a question about {name} rendered {others}")
    result = ", ".join(
        f"{count} for {kind}"
        for count, kind in zip(counts, ("Helm", "Kustomize", "an ApplicationSet", "Flux"), strict=True)
    )
    yield (
        "runs of helm and kustomize for a question and its fix",
        (result, "its own release, at most 6", max(counts) <= 6),
    )
    commit(root, {"flux/c1/flux0.yaml": (root / "flux/c1/flux0.yaml").read_text().replace("on-c1", "moved")})
    with renders() as runs:
        for name in names:
            repo.checkout().release("c0", name)
    yield (
        "runs after a commit to one Flux overlay, with four questions asked again",
        (str(len(runs)), "1", len(runs) == 1),
    )


def commit_rows(root, releases):
    files = dict(CHART)
    for number in range(releases):
        files |= layered_helm(f"c{number % 50}", f"helm{number // 50}")
    commit(root, files)
    repo = opened(root)
    repo.checkout().release("c0", "helm0", render=False)
    for what, file in (
        ("a values file", "helm-overrides/c1/helm1/custom-values.yaml"),
        ("an Application", "argocd/c1/helm1.yaml"),
    ):
        costs = []
        for number in range(5):
            commit(root, {file: (root / file).read_text().replace(": helm1", f": helm1{number}", 1)})
            costs.append(cost(lambda: repo.checkout().release("c0", "helm0", render=False)))
        seconds = median(costs)
        yield (
            f"a one-line commit to {what}, {releases:,} releases",
            (f"{seconds:.2f} s of CPU", "0.1 s", seconds <= 0.1),
        )


def rows(scale=1.0):
    with tempfile.TemporaryDirectory() as scratch:
        found = dict(mixed_rows(Path(scratch, "mixed"), int(2000 * scale)))
        return found | dict(commit_rows(Path(scratch, "layered"), int(5000 * scale)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="such as 0.1, for a quick look")
    for name, (result, target, met) in rows(parser.parse_args().scale).items():
        print(f"{name}: {result}; target {target}; {'met' if met else 'MISSED'}")
