"""The Source of a release."""

from collections.abc import Sequence
from functools import partial

from bot.model.objects import Resource
from bot.model.release import Release
from bot.model.source import Source
from bot.sources.checkout import Checkout
from bot.sources.helm_values.source import HelmValues


def source_for(checkout: Checkout, release: Release, objects: Sequence[Resource] = ()) -> Source:
    """Where the release cannot be rendered, its files are matched against `objects`."""
    return HelmValues(release, partial(checkout.render, release), objects)
