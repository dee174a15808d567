"""A quick look at every YAML file of a tree, without parsing it, to tell which are worth reading."""

import posixpath
import re
from functools import cached_property
from typing import NamedTuple

from bot.sources.git.tree import Tree
from bot.sources.yaml.files import KUSTOMIZATIONS, is_yaml
from bot.text import decode

DEPLOYERS = frozenset({"Application", "ApplicationSet", "HelmRelease", "Kustomization"})
# Objects that a deployer refers to by name.
REFERRED = frozenset(
    {"ConfigMap", "HelmRepository", "HelmChart", "GitRepository", "OCIRepository", "ArtifactGenerator"}
)
# These two stand in `Facts.kinds` too: a file that is a helmfile, and one that holds an Argo CD cluster Secret.
HELMFILE, CLUSTER_SECRET = "(helmfile)", "(cluster)"
_TOP_KIND = re.compile(r"""^["']?kind["']? *: *["']?(\w+)""", re.M)
_ANY_KIND = re.compile(r"""\bkind["']? *: *["']?(\w+)""")
_NAME = re.compile(r"""\bname["']? *: *["']?([\w.-]+)""")
_PODS = re.compile(r"""\b(?:containers|nodeSelector|tolerations|affinity)["']? *:""")
_HELMFILE = re.compile(r"^(?:releases|helmfiles):", re.M)
_FLUX = re.compile(r"""(?:^|["{ ])apiVersion["']? *: *["']?kustomize\.toolkit\.fluxcd\.io""", re.M)


class Facts(NamedTuple):
    kinds: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()  # that the file may give to an object of a REFERRED kind
    pods: bool = False  # something other than a deployer shapes pods


NOTHING = Facts()


class Scan:
    def __init__(self, tree: Tree, previous: "Scan | None" = None) -> None:
        """Reads only the files that differ from those of `previous`."""
        self.tree = tree
        self.facts: dict[str, Facts] = dict(previous.facts) if previous else {}
        changed = sorted(tree.differing_from(previous.tree) if previous else tree.files)
        for path in changed:
            self.facts.pop(path, None)
        wanted = [path for path in changed if is_yaml(path) or path.endswith((".gotmpl", ".tpl"))]
        for path, content in tree.read_many(wanted, keep=True).items():
            if (facts := _facts(path, decode(content, path, "replace").replace("\r", "\n"))) != NOTHING:
                self.facts[path] = facts
        self._below: dict[str, frozenset[str]] = {}

    def kinds_below(self, folder: str) -> frozenset[str]:
        if folder not in self._below:
            found = (self.facts[path].kinds for path in self.tree.under(folder) if path in self.facts)
            self._below[folder] = frozenset().union(*found)
        return self._below[folder]

    @cached_property
    def by_name(self) -> dict[str, tuple[str, ...]]:
        """The files that may declare an object of a REFERRED kind, by its name; cluster Secrets under their own key."""
        found: dict[str, list[str]] = {}
        for path, facts in self.facts.items():
            for name in facts.names:
                found.setdefault(name, []).append(path)
        return {name: tuple(sorted(paths)) for name, paths in found.items()}


def _facts(path: str, text: str) -> Facts:
    name = posixpath.basename(path)
    kinds = set(_TOP_KIND.findall(text))
    if "List" in kinds or "{{" in text or text.lstrip().startswith("{"):
        kinds.update(_ANY_KIND.findall(text))
    if "argoproj.io/" not in text:
        kinds -= {"Application", "ApplicationSet"}
    if "Kustomization" in kinds and not _FLUX.search(text):
        kinds.discard("Kustomization")
    if name.startswith("helmfile.") or (not kinds and _HELMFILE.search(text) and re.search("chart:|helmfiles:", text)):
        kinds.add(HELMFILE)
    names = set()
    if not REFERRED.isdisjoint(kinds) or (name in KUSTOMIZATIONS and "configMapGenerator" in text):
        names = set(_NAME.findall(text))
    if "Secret" in kinds and "argocd.argoproj.io/secret-type" in text:
        names.add(CLUSTER_SECRET)
    if name in KUSTOMIZATIONS:
        pods = "helmCharts" in text
    else:
        pods = bool(_PODS.search(text)) and any(map(_shapes_pods, text.split("\n---")))
    return Facts(frozenset(kinds), frozenset(names), pods)


def _shapes_pods(document: str) -> bool:
    kind = _TOP_KIND.search(document) or _ANY_KIND.search(document)
    others = (*DEPLOYERS, "ConfigMap", "CustomResourceDefinition")
    return bool(kind and kind[1] not in others and _PODS.search(document))
