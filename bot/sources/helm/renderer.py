"""A chart and values to a Rendering, cached by content."""

import hashlib
import json
import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

from bot import redact
from bot.errors import InputError
from bot.model.objects import Resource, resource_from
from bot.model.raw import KeyPath, Raw, dig, mapping
from bot.model.release import Release, Rendered, Rendering
from bot.sources.cache import Cache
from bot.sources.helm import manifests
from bot.sources.helm.candidates import Mentions, mentions
from bot.sources.helm.charts import Chart
from bot.sources.helm.probe import Probe
from bot.sources.helm.program import Helm, SchemaError, Target
from bot.sources.yaml.values import merge


class Renderer:
    def __init__(self, helm: Helm) -> None:
        self._helm = helm
        self._renderings: Cache[Rendering] = Cache(512)
        self._mentions: Cache[list[Mentions]] = Cache(64)

    def probed(self, chart: Chart, target: Target, values: Raw) -> Rendering:
        def render() -> Rendering:
            with ThreadPoolExecutor(1) as pool:
                plain = pool.submit(self._plain, chart, target, values)
                probe = Probe(
                    self._mentions.get(chart.serial, lambda: [mentions(part) for part in chart.parts]),
                    merge(part.defaults.data for part in chart.parts),
                    values,
                    lambda marked: self._unchecked(chart, target, marked),
                )
                probe.start(lambda: plain.exception() is None)
                objects, schema_error = plain.result()
            keys = probe.keys(objects)
            return _rendering(chart, objects, keys, (), probe.complete, schema_error)

        return self._renderings.get((chart.serial, target, _digest(values)), render)

    def plain(self, chart: Chart, target: Target, values: Raw, workloads: tuple[str, ...]) -> Rendering:
        """`workloads` are the titles of objects that an earlier probe showed to be workloads."""

        def render() -> Rendering:
            objects, schema_error = self._plain(chart, target, values)
            return _rendering(chart, objects, [{} for _ in objects], workloads, False, schema_error)

        return self._renderings.get((chart.serial, target, _digest(values), workloads), render)

    def _plain(self, chart: Chart, target: Target, values: Raw) -> tuple[list[Raw], str]:
        try:
            return manifests.read(self._helm.template(chart.path, _checked(chart, target), values)), ""
        except SchemaError as error:
            return self._unchecked(chart, target, values), error.cause

    def _unchecked(self, chart: Chart, target: Target, values: Raw) -> list[Raw]:
        return manifests.read(self._helm.template(chart.path, target._replace(validate=False), values))


def target(release: Release, validate: bool) -> Target:
    version = re.match(r"v?(\d+\.\d+(?:\.\d+)?)", release.kube_version or "")
    return Target(release.helm_name, release.namespace or "default", version[1] if version else "", validate)


def _checked(chart: Chart, target: Target) -> Target:
    return target._replace(validate=target.validate and not chart.schema_leads_outside)


def _digest(values: Raw) -> bytes:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).digest()


def _rendering(
    chart: Chart,
    objects: list[Raw],
    keys: list[dict[str, list[KeyPath]]],
    known: Collection[str],
    probed: bool,
    schema_error: str,
) -> Rendering:
    workloads, others = [], []
    for manifest, own in zip(objects, keys, strict=True):
        title = f"{manifest['kind']}/{manifest['metadata']['name']}"
        if manifest["kind"] in (*manifests.NAME_ONLY, "PersistentVolumeClaim"):
            others.append(_resource(manifest))
        elif manifests.pod_spec(manifest) is not None or title in known or own.keys() & set(manifests.POD_FIELDS):
            if "ENC[" in repr((manifests.fields(manifest, objects), dig(manifest, "spec", "replicas"))):
                raise InputError(f"the scheduling values of {title} are encrypted")
            more = {field: tuple(paths[1:]) for field, paths in own.items() if paths[1:]}
            workloads.append(Rendered(_resource(manifest), {field: paths[0] for field, paths in own.items()}, more))
    defaults = tuple(part.defaults for part in chart.parts if part.defaults.lines)
    return Rendering(chart.name, tuple(workloads), tuple(others), defaults, probed, schema_error)


def _resource(manifest: Raw) -> Resource:
    meta = {key: mapping(manifest, "metadata").get(key) for key in ("name", "namespace", "labels", "annotations")}
    kept = {"apiVersion": manifest.get("apiVersion"), "kind": manifest["kind"], "spec": manifest.get("spec")}
    return resource_from(redact.data({**kept, "metadata": meta}))
