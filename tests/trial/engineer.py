"""Does what a report says, to the letter: merges its change, and takes its `then` steps."""

import re

from tests.trial.layouts import dump, load


class CannotFollowError(Exception):
    pass


def merge(layout, step, patch):
    """A verified step comes with a patch. Another has only its keys and values."""
    try:
        if patch:
            layout.git("apply", "--unidiff-zero", stdin=patch)
        else:
            for change in step["changes"]:
                _set(layout.root / change["file"], change, step)
        return layout.commit("Apply the suggested fix"), layout.manifests()
    except (RuntimeError, OSError, LookupError, ValueError, TypeError) as error:
        raise CannotFollowError(f"the change could not be merged and rendered: {error!r}") from error


def _set(file, change, step):
    documents = load(file.read_text()) or [{}]
    if len(documents) > 1:  # a change does not name its document, but the edit with its value does
        edits = [edit for edit in step.get("edits", ()) if edit["value"] == change["value"]] or step.get("edits", ())
        named = {edit["object"] for edit in edits}
        targets = [document for document in documents if f"{document['kind']}/{document['metadata']['name']}" in named]
    else:
        targets = documents
    for inside in targets:
        *parents, last = change["key"].split(".")
        for key in parents:
            inside = inside[int(key)] if isinstance(inside, list) else inside.setdefault(key, {})
        inside[int(last) if isinstance(inside, list) else last] = change["value"]
    file.write_text(dump(*documents))


def deploy(site, manifests, manager, sentences):
    """Syncs, and follows each sentence. Returns the workloads that were touched."""
    touched = site.sync(manifests, manager)
    afterwards = [sentence for sentence in sentences if sentence.startswith("Once the change is applied, delete")]
    if first := [sentence for sentence in sentences if sentence not in afterwards]:
        for sentence in first:
            _follow(site, sentence, manifests)
        touched |= site.sync(manifests, manager)
        if any("exceeded quota" in said for said in site.refused):  # a deleted claim counts until the next quota sync
            site.settle_for_good(lambda: site.sync(manifests, manager) is not None and not site.refused)
    for sentence in afterwards:
        site.settle()
        _delete_named(site, sentence)
    return touched


def _follow(site, sentence, manifests):
    if orphaned := re.search(r"delete `statefulset/(\S+)` with `--cascade=orphan`", sentence):
        site.settle_for_good(site.delete("StatefulSet", orphaned[1], "Orphan"))
    elif "If the sync refuses `Recreate`" in sentence:
        for obj in manifests:
            if site.refused and obj["spec"].get("strategy", {}).get("type") == "Recreate":
                strategy = {"type": "Recreate", "rollingUpdate": None}
                site.patch("Deployment", obj["metadata"]["name"], {"spec": {"strategy": strategy}}, "kubectl-edit")
    elif re.search(r"\bdelete `", sentence, re.IGNORECASE):
        _delete_named(site, sentence)
    else:
        raise CannotFollowError(f"the trial does not know how to do this: {sentence}")


def _delete_named(site, sentence):
    names = [name.rpartition("/")[2] for name in re.findall(r"`([^`]+)`", sentence)]
    gone = [site.delete(kind, name) for kind in ("PersistentVolumeClaim", "Pod") for name in names]
    site.settle_for_good(lambda: all(has_gone() for has_gone in gone))
