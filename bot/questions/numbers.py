"""Numbers as they are dictated: "five hundred millicores"."""

import re

_SMALL = "one two three four five six seven eight nine ten eleven twelve"
_VALUES = {word: value for value, word in enumerate(_SMALL.split(), 1)}
_VALUES |= {
    "fifteen": 15,
    "sixteen": 16,
    "twenty": 20,
    "thirty": 30,
    "forty": 40,
    "fifty": 50,
    "sixty": 60,
    "ninety": 90,
}
_WORD = "|".join(_VALUES)
_NUMBER = re.compile(rf"(?<![\w-])(?<!this )(?<!that )(?:{_WORD})(?:[ -](?:{_WORD}|hundred)){{0,3}}(?![\w-])", re.I)


def in_digits(text: str) -> str:
    return _NUMBER.sub(_value, re.sub(r"\ba couple(?: of)?\b", "2", text))


def _value(found: re.Match[str]) -> str:
    total = 0
    for word in re.split(r"[ -]", found[0].lower()):
        total = total * 100 if word == "hundred" else total + _VALUES[word]
    return str(total)
