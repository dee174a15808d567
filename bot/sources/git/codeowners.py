"""CODEOWNERS, by GitHub's and GitLab's rules: the last match wins, within each GitLab section."""

import re

from bot.sources.git import globs

PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_SECTION = re.compile(r"\^?\[([^\]]+)\](?:\[\d+\])?(\s.*)?")


def owners(rules: str, path: str) -> tuple[str, ...]:
    found: dict[str, list[str]] = {}
    excluded: set[str] = set()
    section, defaults = "", list[str]()
    for line in rules.splitlines():
        line = re.split(r"(?:^|\s)#", line, maxsplit=1)[0].strip()
        if header := _SECTION.fullmatch(line):
            section, defaults = header[1].lower(), (header[2] or "").split()
        elif line:
            pattern, *names = re.split(r"(?<!\\)\s+", line)
            if _covers(pattern.removeprefix("!").replace("\\", ""), path):
                found[section] = names or defaults
                if pattern.startswith("!"):
                    excluded.add(section)
    names = [name for section, listed in found.items() if section not in excluded for name in listed]
    return tuple(dict.fromkeys(name for name in names if "@" in name))


def _covers(pattern: str, path: str) -> bool:
    glob = pattern.strip("/") if "/" in pattern.rstrip("/") else f"**/{pattern.rstrip('/')}".rstrip("/")
    if not pattern.endswith("/") and globs.matches(glob, path):
        return True
    return not pattern.endswith("/*") and globs.matches(f"{glob}/*/**", path)
