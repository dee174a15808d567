"""The one place where a file's bytes become text, and the faults that pasting leaves in it."""

import json

from bot.errors import InputError


def decode(content: bytes, file: str, errors: str = "strict") -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark: the encodings that JSON and YAML allow.

    Raises InputError for anything else. `errors` is as for `bytes.decode`.
    """
    try:
        return content.decode(json.detect_encoding(content), errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text; save the file as UTF-8", file, line) from None


def yaml_fault(line: str) -> str | None:
    """Why this line is no YAML, where the cause is one that a parser words badly or an editor does not show."""
    if line.lstrip().startswith("```"):
        return "a Markdown code fence; remove the ``` lines"
    if line.lstrip(" ").startswith("\t"):
        return "a tab; indent with spaces"
    return "a no-break space; replace it with a plain one" if "\u00a0" in line else None
