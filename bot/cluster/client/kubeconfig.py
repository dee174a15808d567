"""Finds a cluster's context. Reading the wrong cluster would give a confident wrong answer, so nothing is guessed."""

import os
import re
import threading
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from bot import text
from bot.cluster import yaml_documents
from bot.config.schema import ClusterConfig
from bot.errors import InputError, UnreachableError
from bot.model.raw import Raw, items, mapping

CURRENT = ("", "cluster")  # these stand for the current context
_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_STAGES = {"prd", "prod", "production", "stg", "stage", "staging", "dev", "qa", "uat", "preprod", "sandbox"}
_QUALIFIERS = _STAGES | {"pre", "non", "not", "no", "nonprod", "test", "old", "new", "next", "dr", "backup", "canary"}
# What clouds and tools put before a cluster's own name: gke_PROJECT_LOCATION_, an ARN, USER@, kind-.
_PREFIX = re.compile(r"(?:gke|connectgateway)_[^_]+_[^_]+_|.*[/:@]|(?:kind|k3d|gke|eks|aks|k8s|do-[a-z]{3}\d)[-_]")
_PARSING = threading.Lock()
MAX_BYTES = 16 << 20
_GENERIC = {"kind", "kubernetes", "k8s", "admin", "cluster", "context", "ctx", "default", "local", "lab", "whypending"}


class Context(Struct, frozen=True):
    name: str
    cluster: Raw
    user: Raw


def context_for(name: str, config: ClusterConfig, others: Collection[str] = ()) -> Context:
    """`others` are the names of the other known clusters."""
    merged, current = _merged(config.kubeconfig)
    names = list(merged["contexts"])
    if not names:
        raise UnreachableError("the kubeconfig has no contexts")
    if config.context:
        chosen = config.context
    elif name in CURRENT:
        chosen = current or (names[0] if len(names) == 1 else "")
    else:
        chosen = matching(name, names, others, explicit=bool(config.kubeconfig))
    if chosen not in names:
        wanted = f"context {chosen}" if chosen else "current context"
        raise UnreachableError(f"the kubeconfig has no {wanted}; it has {_some(names)}")
    context = merged["contexts"][chosen]
    cluster = merged["clusters"].get(str(context.get("cluster")), {})
    if not isinstance(cluster.get("server"), str):
        cause = f"the context {chosen} names no cluster with a server"
        raise InputError(cause, config.kubeconfig) if config.kubeconfig else UnreachableError(cause)
    return Context(chosen, cluster, merged["users"].get(str(context.get("user")), {}))


def clusters_in(kubeconfig: str | None, only: str | None = None) -> dict[str, ClusterConfig]:
    """Each context as a cluster, or `only` one. GKE's and EKS's long names are cut to the cluster's own if unique."""
    if only:
        context_for(only, ClusterConfig(kubeconfig=kubeconfig, context=only))
    contexts = [only] if only else list(_merged(kubeconfig)[0]["contexts"])
    short = {context: re.sub(r"^(gke_[^_]+_[^_]+_|arn:[^/]+/)(?=.)", "", context) for context in contexts}
    uses = Counter(short.values())
    return {
        name if uses[name] == 1 else context: ClusterConfig(kubeconfig=kubeconfig, context=context)
        for context, name in short.items()
    }


def _ends_with(context: str, cluster: str) -> bool:
    """Whether the context is this cluster's name behind a prefix that does not make it another's, as `pre-` would."""
    if not context.endswith(cluster):
        return False
    prefix = context.removesuffix(cluster)
    if not prefix or _PREFIX.fullmatch(prefix):
        return True
    return not prefix[-1].isalnum() and _QUALIFIERS.isdisjoint(re.findall(r"[a-z0-9]+", prefix.lower())[-1:])


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower()))


def matching(name: str, contexts: list[str], others: Collection[str], explicit: bool = False) -> str:
    """The context that is named for this cluster. `explicit` says that the kubeconfig was given for it."""
    if name in contexts:
        return name
    longer = [other for other in others if len(other) > len(name)]
    found = [c for c in contexts if _ends_with(c, name) and not any(_ends_with(c, other) for other in longer)]
    if len(found) == 1:
        return found[0]
    remedy = f"set clusters.{name}.context or --context"
    if found:
        raise UnreachableError(f"several kubeconfig contexts match {name} ({_some(found)}): {remedy}")
    if explicit and len(contexts) == 1 and not _names_another(contexts[0], name, others):
        return contexts[0]
    raise UnreachableError(f"no kubeconfig context is named for {name} (there is {_some(contexts)}): {remedy}")


def _names_another(context: str, name: str, others: Collection[str]) -> bool:
    if any(_ends_with(context, other) for other in others if other not in (name, *CURRENT)):
        return True
    words = _words(context) - _GENERIC
    foreign = words - _words(name)
    taken = _STAGES.union(*map(_words, others))
    return bool(foreign) and (len(words) >= 3 or bool(foreign & taken) or bool(_words(context) & _words(name)))


def _some(names: list[str]) -> str:
    return (", ".join(names[:5]) or "none") + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _merged(explicit: str | None) -> tuple[dict[str, dict[str, Raw]], str]:
    """As kubectl merges: the first file to set a name wins."""
    listed = explicit or os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [Path(os.path.expanduser(path)) for path in listed.split(os.pathsep) if path]
    present = paths if explicit else [path for path in paths if os.path.exists(path)]
    if not present:
        raise UnreachableError("there is no kubeconfig: give --kubeconfig or --snapshot, or set KUBECONFIG")
    merged: dict[str, dict[str, Raw]] = {"clusters": {}, "contexts": {}, "users": {}}
    current, documents = "", []
    for path in present:
        try:
            documents += [(document, path.parent) for document in _read(path)]
        except InputError as error:
            if explicit:
                raise
            raise UnreachableError(str(error)) from None
    for document, folder in documents:
        current = current or str(document.get("current-context") or "")
        for section, entries in merged.items():
            for entry in items(document, section):
                entries.setdefault(str(entry.get("name")), _anchored(mapping(entry, section[:-1]), folder))
    return merged, current


def _read(path: Path) -> list[Raw]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"the kubeconfig cannot be read: {error.strerror}", str(path)) from None
    if len(content) > MAX_BYTES:
        raise InputError(f"the kubeconfig is larger than {MAX_BYTES >> 20} MiB", str(path))
    with _PARSING:  # every cluster of a fleet asks at once
        return _parse(content, str(path))


@lru_cache(maxsize=128)
def _parse(content: bytes, file: str) -> list[Raw]:
    """A file may be empty, or hold only a part such as `current-context`."""
    documents = yaml_documents.documents(text.decode(content, file).encode(), file, "kubeconfig")
    if not all(isinstance(document, dict) and document.get("kind") in (None, "Config") for document in documents):
        raise InputError("this is not a kubeconfig: expected a map with `kind: Config`", file)
    return documents


def _anchored(entry: Raw, folder: Path) -> Raw:
    """Relative paths start at the kubeconfig that holds them."""
    entry = {key: value for key, value in entry.items() if value not in (None, "")}
    entry |= {key: str(folder.absolute() / str(entry[key])) for key in _FILES if key in entry}
    if str(entry.get("insecure-skip-tls-verify")).lower() not in ("true", "yes", "on"):
        entry.pop("insecure-skip-tls-verify", None)
    if os.sep in (command := str(mapping(entry, "exec").get("command"))):
        entry["exec"] = entry["exec"] | {"command": str(folder.absolute() / command)}
    return entry
