"""Permalinks for GitHub and GitLab."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

_URL = re.compile(r"(?P<scheme>https?|ssh|git|git\+ssh)://(?:.*@)?(?P<host>[\w.-]+)(?P<port>:\d+)?/(?P<path>[^?#]+).*")
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[\w.-]{2,}):/?(?P<path>[^/?#][^?#]*)")


def web_address(remote: str) -> str | None:
    """The repo's page, without credentials."""
    found = _URL.fullmatch(remote) or _SCP.fullmatch(remote)
    if not found:
        return None
    scheme, port = found.groupdict().get("scheme") or "", found.groupdict().get("port") or ""
    host = re.sub(r"^(?:alt)?ssh\.(?=git(?:hub|lab)\.com$)", "", found["host"])
    origin = f"{scheme}://{host}{port}" if scheme.startswith("http") else f"https://{host}"
    return f"{origin}/{found['path'].strip('/').removesuffix('.git')}"


@lru_cache(1024)
def address(remote: str) -> str:
    """Equal for the ssh and https forms of one repo."""
    found = (web_address(remote) or remote).rpartition("://")[2].rpartition("@")[2]
    return found.lower().rstrip("/").removesuffix(".git")


class Forge(NamedTuple):
    base: str
    is_gitlab: bool

    def commit(self, sha: str) -> str:
        return f"{self.base}/{'-/' * self.is_gitlab}commit/{sha}"

    def pull_request(self, number: int) -> str:
        return f"{self.base}/{'-/merge_requests' if self.is_gitlab else 'pull'}/{number}"


def forge(web_url: str | None, remote: str) -> Forge | None:
    """A remote gives links only when its host is known by name to be GitHub or GitLab."""
    base = web_address(web_url or remote)
    host = base.split("/")[2] if base else ""
    return Forge(base, "gitlab" in host) if base and (web_url or "github" in host or "gitlab" in host) else None


def permalink(web_url: str | None, remote: str, sha: str, path: str, line: int | None) -> str | None:
    if not (site := forge(web_url, remote)):
        return None
    query = "?plain=1" if line and path.endswith(".md") else ""
    page = f"{site.base}/{'-/' * site.is_gitlab}blob/{sha}/{quote(path, errors='surrogateescape')}{query}"
    return page + (f"#L{line}" if line else "")
