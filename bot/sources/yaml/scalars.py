"""What a scalar means to Helm: YAML 1.1 as Go reads it, then JSON. So `on` is true and `0755` is 493."""

import base64
import math
import re
import struct
from decimal import Decimal
from typing import Any

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **{sign + word: float(f"{sign}inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_TYPES: dict[str, tuple[type, ...]] = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}


def plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or len(text) > 400:
        return text
    digits = text if text[0] == "." else text.replace("_", "")
    if found := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if found[1] else 0)
        if -(2**63) <= number < 2**64:
            return number
    if re.fullmatch("0b[-+][01]{1,63}", digits):  # Go's YAML reads a sign here too
        return int(digits[2:], 2)
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def resolve(text: str, style: str, tag: str | None) -> Any:
    """Raises ValueError, without the text, for a value that its tag does not allow."""
    if not tag:
        return text if style else plain(text)
    name = tag.removeprefix("tag:yaml.org,2002:")
    if name == "binary":
        try:
            return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
        except ValueError:
            raise ValueError("this !!binary value is not base64") from None
    if name not in _TYPES:
        return text
    if type(value := plain(text)) not in _TYPES[name]:
        raise ValueError(f"this value is not a !!{name}")
    return value


def as_value(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        raise ValueError("Helm cannot read .inf or .nan: put it in quotes")
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


def as_key(value: Any) -> str:
    if value is None:
        raise ValueError("a key is empty or null: put it in quotes")
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value) or abs(value) > 3.4e38:
        return ".nan" if math.isnan(value) else ".inf" if value > 0 else "-.inf"
    # Go prints the fewest digits that tell this 32-bit float from its neighbours.
    single = struct.pack("f", value)
    forms = (f"{struct.unpack('f', single)[0]:.{places}e}" for places in range(9))
    short = next(form for form in forms if struct.pack("f", float(form)) == single)
    return f"{Decimal(short):f}" if -4 <= int(short.partition("e")[2]) < 6 else short
