"""The StorageClasses and Secrets that the repo declares."""

from bot.model.raw import Raw, dig, mapping, walk
from bot.model.release import Values
from bot.sources.git.tree import inside
from bot.sources.install import strings, text
from bot.sources.view import View
from bot.sources.yaml.files import is_yaml


def storage_classes(files: View, folder: str) -> frozenset[str] | None:
    if (paths := _listing(files, folder)) is None:
        return None
    return frozenset(m.data["metadata"]["name"] for m in files.manifests(paths) if m.data["kind"] == "StorageClass")


def external_secrets(files: View, folder: str) -> tuple[tuple[str, str], ...] | None:
    """None also when the folder holds only the operator's own Helm values, which say nothing of Secrets."""
    if (paths := _listing(files, folder)) is None:
        return None
    manifests = [manifest for manifest in files.manifests(paths) if "Secret" in manifest.data["kind"]]
    found = [secret for manifest in manifests for secret in _secrets(manifest.data)]
    for values in files.many_values(set(paths) - {manifest.file for manifest in manifests}).values():
        if isinstance(values, Values):
            found += _in_values(values.data)
    return tuple(sorted(set(found))) or None


def _listing(files: View, folder: str) -> list[str] | None:
    tidy = inside(folder)
    return [path for path in files.tree.under(tidy) if is_yaml(path)] if tidy in files.tree.folders else None


def _secrets(manifest: Raw) -> list[tuple[str, str]]:
    kind, spec = manifest.get("kind"), mapping(manifest, "spec")
    name, namespace = dig(manifest, "metadata", "name"), text(dig(manifest, "metadata", "namespace"))
    if kind == "ClusterExternalSecret":
        name = dig(spec, "externalSecretSpec", "target", "name") or spec.get("externalSecretName") or name
        return [(namespace, text(name)) for namespace in strings(spec.get("namespaces")) or [""]]
    if kind in ("ExternalSecret", "SealedSecret"):
        return [(namespace, text(dig(spec, "target", "name") or name))]
    return []


def _in_values(data: Raw) -> list[tuple[str, str]]:
    """Whole manifests, as under `extraObjects`, and the entries of an `externalSecrets` list or map."""
    found = []
    for path, value in walk(data):
        if isinstance(value, dict):
            found += _secrets(value)
            if path[-2:-1] == ("externalSecrets",) and "kind" not in value:
                name = dig(value, "target", "name") or value.get("name") or path[-1]
                found += [(text(value.get("namespace")), name)] if isinstance(name, str) else []
    return found
