"""Runs device selectors. The CEL runtime is loaded with the first one, so a cluster without devices never pays for it.

Kubernetes' quantities and semantic versions are carried as bytes that sort in their order, which also makes `==` right.
They are spelt in digits, because the runtime cuts bytes off at the first zero.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any

from msgspec import Struct

from bot.model import quantity

Typed = tuple[str, Any]  # "int", "bool", "string", "version" or "quantity", with the value
_OFFSET = 10**39
_VERSION = re.compile(r"(\d{1,19})\.(\d{1,19})\.(\d{1,19})(?:-([\w.-]+))?(?:\+[\w.-]+)?", re.ASCII)
_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_LOOKUP = rf"device\.(?:attributes|capacity)\[\s*(?:{_STRING})\s*\](?:\.\??\w+\b(?!\()|\[\??(?:{_STRING})\])"


class Failure(Struct, frozen=True):
    """With `ours`, the expression uses something that Kubernetes has and this runtime lacks."""

    error: str
    ours: bool = False


def _quantity(thousandths: int) -> bytes:
    return b"q%040d" % (min(max(thousandths, -_OFFSET), _OFFSET) + _OFFSET)


def _thousandths(value: bytes | int) -> int:
    return value * 1000 if isinstance(value, int) else int(value[1:]) - _OFFSET


def _version(text: str, normalize: bool = False) -> bytes:
    if normalize:
        text = text.removeprefix("v")
        text += ".0" * (2 - text.count(".")) if re.fullmatch(r"[\d.]+", text) else ""
    if not (match := _VERSION.fullmatch(text)):
        raise ValueError(f"{text!r} is not a semantic version")
    parts = match[4].split(".") if match[4] else []
    early = "".join(f"1{int(part):020}" if part.isdigit() else f"2{part} " for part in parts)
    return ("v" + "".join(number.zfill(20) for number in match.groups()[:3]) + (early or "~")).encode()


def _compare(left: bytes, right: bytes) -> int:
    if left[0] != right[0]:
        raise ValueError("no such overload")
    return (left > right) - (left < right)


def _accepted_by(read: Callable[..., object]) -> Callable[..., bool]:
    def accepts(*args: object) -> bool:
        try:
            read(*args)
        except ValueError:
            return False
        return True

    return accepts


@cache
def _runtime() -> tuple[Any, Any]:
    """The environment, and the type of a value that stands for an error."""
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

    text, own, whole, flag = cel.Type.STRING, cel.Type.BYTES, cel.Type.INT, cel.Type.BOOL
    table: list[tuple[str, list[Any], Any, Callable[..., Any]]] = [
        ("quantity", [text], own, lambda given: _quantity(quantity.parse(given))),
        ("isQuantity", [text], flag, _accepted_by(quantity.parse)),
        *(("semver", given, own, _version) for given in ([text], [text, flag])),
        *(("isSemver", given, flag, _accepted_by(_version)) for given in ([text], [text, flag])),
        ("compareTo", [own, own], whole, _compare),
        ("isGreaterThan", [own, own], flag, lambda a, b: _compare(a, b) > 0),
        ("isLessThan", [own, own], flag, lambda a, b: _compare(a, b) < 0),
        ("major", [own], whole, lambda version: int(version[1:21])),
        ("minor", [own], whole, lambda version: int(version[21:41])),
        ("patch", [own], whole, lambda version: int(version[41:61])),
        ("isInteger", [own], flag, lambda a: _thousandths(a) % 1000 == 0),
        ("asInteger", [own], whole, lambda a: _thousandths(a) // 1000),
        ("asApproximateFloat", [own], cel.Type.DOUBLE, lambda a: _thousandths(a) / 1000),
        *(("add", [own, b], own, lambda a, b: _quantity(_thousandths(a) + _thousandths(b))) for b in (own, whole)),
        *(("sub", [own, b], own, lambda a, b: _quantity(_thousandths(a) - _thousandths(b))) for b in (own, whole)),
    ]
    overloads: dict[str, list[Any]] = {}
    for number, (name, given, result, run) in enumerate(table):
        overload = cel.Overload(f"{name}{number}", result, given, is_member=given[0] is own, impl=run)
        overloads.setdefault(name, []).append(overload)
    kubernetes = cel.CelExtension("kubernetes", [cel.FunctionDecl(name, each) for name, each in overloads.items()])
    extensions = [
        ext_bindings.ExtBindings(),
        ext_lists.ExtLists(),
        ext_optional.ExtOptional(),
        ext_strings.ExtStrings(),
    ]
    return cel.NewEnv(variables={"device": cel.Type.DYN}, extensions=[*extensions, kubernetes]), cel.Type.ERROR


class Selector:
    def __init__(self, expression: str) -> None:
        self._program, self._unknown = None, Failure("", ours=True)
        try:
            self._program = _runtime()[0].compile(expression)
        except RuntimeError as error:
            self._unknown = Failure(re.sub(r"^.*?<input>:\d+:\d+: ", "", str(error).partition("\n")[0]), ours=True)
        self.words = frozenset(re.findall(r"\w+", expression))
        self._domains = [literal[1:-1] for literal in re.findall(_STRING, expression)]
        # One that only looks names up gives one result for all the devices that agree in those, whatever their UUIDs.
        self._reads_all = bool(re.search(r"attributes|capacity", re.sub(_LOOKUP, "", expression)))
        self._results: dict[object, bool | Failure] = {}

    def __call__(self, driver: str, shared: bool, values: Mapping[tuple[str, str, str], Typed]) -> bool | Failure:
        """The keys of `values` are "attributes" or "capacity", the domain, and the name."""
        read = tuple(item for item in values.items() if self._reads_all or item[0][2] in self.words)
        if (result := self._results.get((driver, shared, read))) is None:
            if len(self._results) > 50_000:
                self._results.clear()
            result = self._results[driver, shared, read] = self._run(driver, shared, dict(read))
        return result

    def _run(self, driver: str, shared: bool, values: Mapping[tuple[str, str, str], Typed]) -> bool | Failure:
        if self._program is None:
            return self._unknown
        device: dict[str, Any] = {"driver": driver, "allowMultipleAllocations": shared}
        for part in ("attributes", "capacity"):  # a domain that the device lacks is an empty map
            device[part] = {domain: {} for domain in (driver, *self._domains)}
        try:
            for (part, domain, name), (kind, value) in values.items():
                carried = _version(value) if kind == "version" else _quantity(value) if kind == "quantity" else value
                device[part].setdefault(domain, {})[name] = carried
        except ValueError as error:
            return Failure(str(error), ours=True)
        result = self._program.eval(data={"device": device})
        if result.type() == _runtime()[1]:
            said = re.sub(r"^[A-Z_]+: ", "", result.value())
            return Failure(re.sub(r'Key not found in map : "(.*)"', r"no such key: \1", said))
        return result.value() if isinstance(result.value(), bool) else Failure("the result is not true or false")


selector = lru_cache(maxsize=256)(Selector)


def clauses(expression: str) -> list[str]:
    """The parts that `&&` joins at the top level, or else the whole."""
    depth, ends = 0, [0]
    for token in re.finditer(rf"{_STRING}|//|[.\[]\?|&&|\|\||[?()\[\]{{}}]", expression):
        depth += (token[0][0] in "([{") - (token[0] in ")]}")
        if token[0] == "//" or (not depth and token[0] in ("||", "?")):
            return [expression.strip()]
        ends += token.span() if not depth and token[0] == "&&" else ()
    return [expression[start:end].strip() for start, end in zip(ends[::2], [*ends[1::2], None], strict=True)]
