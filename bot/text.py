"""The one place where a file's bytes become text."""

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
