"""Finds a cluster's context. Reading the wrong cluster would give a confident wrong answer, so nothing is guessed."""

import os
import re
from collections.abc import Collection
from pathlib import Path

import yaml  # type: ignore[import-untyped, unused-ignore]
from msgspec import Struct

from bot.config.schema import ClusterConfig
from bot.errors import InputError, UnreachableError
from bot.model.raw import Raw, items, mapping

CURRENT = ("", "cluster")  # these stand for the current context
_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_STAGES = {"prd", "prod", "production", "stg", "stage", "staging", "dev", "qa", "uat", "preprod", "sandbox"}
_GENERIC = {"kind", "kubernetes", "k8s", "admin", "cluster", "context", "ctx", "default", "local", "lab", "whypending"}


class Context(Struct, frozen=True):
    name: str
    cluster: Raw
    user: Raw


def context_for(name: str, config: ClusterConfig, others: Collection[str] = ()) -> Context:
    """`others` are the names of the other known clusters."""
    merged, current = _merged(config.kubeconfig)
    names = list(merged["contexts"])
    if config.context:
        chosen = config.context
    elif name in CURRENT:
        chosen = current or (names[0] if len(names) == 1 else "")
    else:
        chosen = _matching(name, names, others, explicit=bool(config.kubeconfig))
    if chosen not in names:
        wanted = f"context {chosen}" if chosen else "current context"
        raise UnreachableError(f"the kubeconfig has no {wanted}; it has {_some(names)}")
    context = merged["contexts"][chosen]
    cluster = merged["clusters"].get(str(context.get("cluster")), {})
    if not isinstance(cluster.get("server"), str):
        cause = f"the context {chosen} names no cluster with a server"
        raise InputError(cause, config.kubeconfig) if config.kubeconfig else UnreachableError(cause)
    return Context(chosen, cluster, merged["users"].get(str(context.get("user")), {}))


def _ends_with(context: str, cluster: str) -> bool:
    return context == cluster or (context.endswith(cluster) and not context[-len(cluster) - 1].isalnum())


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower()))


def _matching(name: str, contexts: list[str], others: Collection[str], explicit: bool) -> str:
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
    current = ""
    for path in present:
        try:
            document = _read(path)
        except InputError as error:
            if explicit:
                raise
            raise UnreachableError(str(error)) from None
        current = current or str(document.get("current-context") or "")
        for section, entries in merged.items():
            for entry in items(document, section):
                entries.setdefault(str(entry.get("name")), _anchored(mapping(entry, section[:-1]), path.parent))
    return merged, current


def _read(path: Path) -> Raw:
    try:
        with path.open("rb") as file:
            document = yaml.safe_load(file.read(16 << 20))
    except OSError as error:
        raise InputError(f"the kubeconfig cannot be read: {error.strerror}", str(path)) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:  # its text would quote the line, perhaps a token
        mark = getattr(error, "problem_mark", None)
        raise InputError("the kubeconfig is not valid YAML", str(path), mark and mark.line + 1) from None
    if not isinstance(document, dict) or "contexts" not in document:
        raise InputError("this is not a kubeconfig: it has no contexts", str(path))
    return document


def _anchored(entry: Raw, folder: Path) -> Raw:
    """Relative paths start at the kubeconfig that holds them."""
    entry = {key: value for key, value in entry.items() if value not in (None, "")}
    entry |= {key: str(folder.absolute() / str(entry[key])) for key in _FILES if key in entry}
    if os.sep in (command := str(mapping(entry, "exec").get("command"))):
        entry["exec"] = entry["exec"] | {"command": str(folder.absolute() / command)}
    return entry
