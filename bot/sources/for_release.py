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
from bot.sources.experiment.objects import ObjectsSource
from bot.sources.experiment.values import InlineValues
from bot.sources.helm_values.source import HelmValues


def source_for(checkout: Checkout, release: Release, objects: Sequence[Resource] = ()) -> Source:
    """Where a chart cannot be rendered, its values are matched against `objects`."""
    return ChartSource(checkout, release, objects) if release.layers else ObjectsSource(checkout, release)


class ChartSource:
    """From a field to its key of the values, and from that key to its file.

    A field that no key feeds whole, such as one that a template builds or a post-renderer sets, is traced directly.
    """

    def __init__(self, checkout: Checkout, release: Release, objects: Sequence[Resource]) -> None:
        self._keys = HelmValues(release, partial(checkout.render, release), objects)
        self._values, self._objects = InlineValues(checkout, release), ObjectsSource(checkout, release)
        self._files = checkout.found(release.cluster, release.name).install.files

    def render(self, edits: Sequence[FileEdit] = ()) -> Sequence[Resource] | None:
        return self._keys.render(edits)

    def locate(self, field: Field, nearest: bool = False) -> Location | None:
        if found := self._values.located(self._keys.locate(field)):
            return found
        is_set = any(own.title == field.title and value_at(own, field.path) for own in self.render() or ())
        if is_set and (found := self._objects.locate(field)):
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
        traced = self._objects.patch(edits)
        # A chart's templates serve every release of it, and are its author's to change.
        return traced if traced and all(edit.file in self._files for edit in traced) else None
