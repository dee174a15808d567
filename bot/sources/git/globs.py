"""Path globs, matched a segment at a time so that no pattern can take long."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches(pattern: str, path: str) -> bool:
    """`*` stays within a folder, and `**` stands for any number of folders."""
    names = path.split("/")
    reached = {0}
    for part in pattern.split("/"):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fnmatchcase(names[at], part)}
        if not reached:
            return False
    return len(names) in reached


def fixed_start(pattern: str) -> str:
    """The folder that holds every match."""
    return re.split(r"[*?\[]", pattern)[0].rpartition("/")[0]


def select(pattern: str, paths: Iterable[str]) -> list[str]:
    start = fixed_start(pattern)
    return sorted(path for path in paths if path.startswith(start) and matches(pattern, path))
