"""Where a repo keeps each release's values, by the path pattern in the config."""

import re
from collections.abc import Iterable

from bot.errors import InputError


def find_releases(pattern: str, paths: Iterable[str]) -> dict[str, dict[str, str]]:
    """The values file by cluster and release. Where both exist, the pattern's own extension wins."""
    matcher, found = compile_pattern(pattern), dict[str, dict[str, str]]()
    matches = filter(None, map(matcher.fullmatch, paths))
    for match in sorted(matches, key=lambda m: (m["cluster"], m["release"], m[0][-4:] != pattern[-4:], m[0])):
        found.setdefault(match["cluster"], {}).setdefault(match["release"], match[0])
    return found


def compile_pattern(pattern: str) -> re.Pattern[str]:
    if "{cluster}" not in pattern or "{release}" not in pattern:
        raise InputError("repo.values must hold {cluster} and {release}, as in apps/{cluster}/{release}/values.yaml")
    fixed = {"**/": "(?:[^/]+/)*", "*": "[^/]*"}
    parts: list[str] = []
    seen: set[str] = set()
    for piece in re.split(r"(\{cluster\}|\{release\}|\*\*/|\*|\.ya?ml$)", pattern.removeprefix("./")):
        if piece in ("{cluster}", "{release}"):
            parts.append(f"(?P={piece[1:-1]})" if piece in seen else f"(?P<{piece[1:-1]}>[^/]+)")
            seen.add(piece)
        else:
            parts.append(r"\.ya?ml" if piece in (".yaml", ".yml") else fixed.get(piece) or re.escape(piece))
    return re.compile("".join(parts))
