"""An install's layers of values, read and in Helm's order."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from bot.errors import InputError
from bot.model.raw import Raw, dig, walk
from bot.model.release import FileEdit, Values
from bot.sources.helm.install import Install, Setting
from bot.sources.yaml.values import merge, with_value


def read(install: Install, values: Callable[[str], Values]) -> tuple[list[Values], str]:
    """The layers that can be read, and what is wrong with the first that cannot."""
    layers: list[Values] = []
    problem = ""
    for layer in install.layers:
        try:
            if isinstance(layer, Setting):
                layers.append(_from_setting(layer, merge(earlier.data for earlier in layers)))
            elif isinstance(layer, str):
                layers.append(values(layer))
            elif layer.data or layer.file == install.file:
                layers.append(layer)
        except InputError as error:
            problem = problem or str(error)
    return layers, problem


def _from_setting(setting: Setting, below: Raw) -> Values:
    # Setting one item keeps the rest of the list, whereas a layer replaces a list whole.
    listed = next((setting.path[:end] for end, step in enumerate(setting.path) if isinstance(step, int)), None)
    data = with_value(with_value({}, listed, dig(below, *listed)) if listed else {}, setting.path, setting.value)
    return Values(setting.file, data, {path: setting.line for path, _ in walk(data)})


def changed(layers: Sequence[Values], changes: Sequence[FileEdit]) -> list[Values]:
    """Where one file holds several layers, a change goes to the last that has its key, or else to the first."""
    result = list(layers)
    for change in changes:
        own = [index for index, layer in enumerate(result) if layer.file == change.file]
        if own:
            index = next((i for i in reversed(own) if change.path in result[i].lines), own[0])
            result[index] = replace(result[index], data=with_value(result[index].data, change.path, change.value))
    return result
