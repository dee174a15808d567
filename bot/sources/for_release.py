"""The Source of a release."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from bot.model.fields import Field, FieldEdit
from bot.model.objects import Resource
from bot.model.release import FileEdit, Location, Release
from bot.model.source import Setting, Source
from bot.model.templates import value_at
from bot.sources.checkout import Checkout
from bot.sources.experiment.keys import TracedKeys
from bot.sources.experiment.objects import ObjectsSource
from bot.sources.experiment.values import InlineValues
from bot.sources.helm_values.keys import Keys
from bot.sources.helm_values.source import HelmValues


def source_for(checkout: Checkout, release: Release, objects: Sequence[Resource] = ()) -> Source:
    """Where a chart cannot be rendered, its values are matched against `objects`."""
    return ChartSource(checkout, release, objects) if release.layers else ObjectsSource(checkout, release, objects)


class ChartSource:
    """From a field to its key of the values, and from that key to its file.

    A key is known from the chart's first render, or else is traced. What no key feeds is traced through the files.
    """

    def __init__(self, checkout: Checkout, release: Release, objects: Sequence[Resource]) -> None:
        self._keys = HelmValues(release, partial(checkout.render, release), objects)
        self._values, self._objects = InlineValues(checkout, release), ObjectsSource(checkout, release)
        self._traced, self._lines = TracedKeys(checkout, release), Keys(release, Resource("", ""))
        self._install = checkout.found(release.cluster, release.name).install

    def render(self, edits: Sequence[FileEdit] = ()) -> Sequence[Resource] | None:
        return self._keys.render(edits)

    def locate(self, field: Field, nearest: bool = False) -> Location | None:
        if found := self._values.located(self._keys.locate(field)):
            return found
        is_set = any(own.title == field.title and value_at(own, field.path) for own in self.render() or ())
        if is_set and (
            found := self._values.located(self._lines.at(self._traced.key_of(field))) or self._objects.locate(field)
        ):
            return found
        return self._values.located(self._keys.locate(field, nearest=True)) if nearest else None

    def setting(self, field: Field) -> Setting | None:
        return self._located(self._keys.setting(field))

    def ignored(self, field: Field) -> Setting | None:
        return self._located(self._keys.ignored(field))

    def _located(self, setting: Setting | None) -> Setting | None:
        return setting and replace(setting, location=self._values.located(setting.location))

    def patch(self, edits: Sequence[FieldEdit]) -> Sequence[FileEdit] | None:
        keys = self._keys.patch(edits)
        if keys is not None and (placed := self._values.placed(keys)) is not None:
            return placed
        if values := self._traced.values_for(edits):
            keys = [FileEdit(self._lines.file_for(key), key, value) for key, value in values.items()]
            if (placed := self._values.placed(keys)) is not None:
                return placed
        # A chart's templates serve every release of it, and are its author's to change.
        traced = self._objects.patch(edits) if self._install.post_patches else None
        return traced if traced and all(edit.file in self._install.changed_by for edit in traced) else None
