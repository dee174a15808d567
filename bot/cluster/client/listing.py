"""Finds where a kind is served, and lists it page by page."""

import asyncio
import contextlib
import re
from collections.abc import AsyncGenerator, Callable
from typing import Any

import msgspec
from msgspec import Struct

from bot.cluster.client.api import Api, ApiError
from bot.cluster.kinds import KINDS, Kind
from bot.model.raw import dig, items

PAGE = 1000
MAX_PAGES = 5000
SLICE = 50  # objects decoded between two turns of the event loop, which Slack's acknowledgements share
Served = frozenset[str] | None  # each group/version; None when discovery failed


class Collection(Struct, frozen=True):
    """One list to read: a kind everywhere, or in one namespace."""

    kind: Kind
    namespace: str = ""

    @property
    def always_served(self) -> bool:
        return self.kind.built_in and self.kind.versions == ("v1",)

    @property
    def query(self) -> dict[str, str]:
        return {"fieldSelector": f"metadata.name={self.kind.only}"} if self.kind.only else {}

    def api_versions(self, served: Served) -> list[str]:
        every = [f"{self.kind.group}/{version}".lstrip("/") for version in self.kind.versions]
        return [version for version in every if self.always_served or served is None or version in served]

    def path(self, api_version: str) -> str:
        scope = f"/namespaces/{self.namespace}" if self.namespace else ""
        return f"{'/apis' if self.kind.group else '/api'}/{api_version}{scope}/{self.kind.plural}"


COLLECTIONS = tuple(Collection(kind, namespace) for kind in KINDS for namespace in kind.namespaces or ("",))


class _Position(Struct):
    resourceVersion: str = ""
    token: str | None = msgspec.field(name="continue", default=None)


class Page(Struct):
    items: list[msgspec.Raw] | None
    metadata: _Position = msgspec.field(default_factory=_Position)


_PAGE = msgspec.json.Decoder(Page)
_LEADING_TOKEN = re.compile(rb'\{"kind":"\w+","apiVersion":"[\w./]+","metadata":\{[^{}]*"continue":"([\w=+/-]+)"')


async def served_versions(api: Api, patience: float = 0) -> Served:
    try:
        groups = items(await api.json("/apis", patience), "groups")
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return None
    return frozenset(str(version.get("groupVersion")) for group in groups for version in items(group, "versions"))


async def server_version(api: Api) -> str:
    try:
        return str(dig(await api.json("/version"), "gitVersion") or "")
    except ApiError:
        return ""


async def page(
    api: Api, path: str, query: dict[str, str], patience: float = 0, peek: Callable[[bytes], None] | None = None
) -> Page:
    try:
        return _PAGE.decode(await api.get(path, query, patience, peek))
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise ApiError("the reply is not a Kubernetes list") from None


class _Request:
    """A page on its way. For a built-in kind, the token of the next one comes before the items."""

    def __init__(self, api: Api, path: str, query: dict[str, str], patience: float) -> None:
        self._announced: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.page = asyncio.create_task(page(api, path, query, patience, self._peek))

    def _peek(self, start: bytes) -> None:
        if not self._announced.done() and (found := _LEADING_TOKEN.match(start)):
            self._announced.set_result(found[1].decode())

    async def next_token(self) -> str | None:
        either: list[asyncio.Future[Any]] = [self._announced, self.page]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return self.page.result().metadata.token if self.page.done() else self._announced.result()


async def pages(api: Api, path: str, query: dict[str, str], patience: float) -> AsyncGenerator[Page]:
    """The server prepares each page while the one before it is sent and decoded."""
    query = {"limit": str(PAGE), **query}
    requests, tokens = [_Request(api, path, query, patience)], set[str]()
    try:
        while requests:
            if token := await requests[0].next_token():
                if token in tokens or len(tokens) >= MAX_PAGES:
                    raise ApiError("the list has no end")
                tokens.add(token)
                requests.append(_Request(api, path, query | {"continue": token}, patience))
            yield await requests[0].page
            del requests[0]
    finally:
        for request in requests:
            request.page.cancel()
        await asyncio.gather(*(request.page for request in requests), return_exceptions=True)


class Listed(Struct, frozen=True):
    api_version: str
    resource_version: str


async def read(
    api: Api,
    collection: Collection,
    served: Served,
    begin: Callable[[str], Callable[[msgspec.Raw], None]],
    patience: float = 0,
) -> Listed | None:
    """Hands each object to what `begin(api_version)` returns; it is called again if the list must start over.

    None means that the cluster has no such kind.
    """
    for api_version in collection.api_versions(served):
        for last_try in (False, True):
            try:
                take, position = begin(api_version), ""
                async with contextlib.aclosing(
                    pages(api, collection.path(api_version), collection.query, patience)
                ) as listed:
                    async for found in listed:
                        position = found.metadata.resourceVersion
                        for count, item in enumerate(found.items or (), 1):
                            take(item)
                            if count % SLICE == 0:
                                await asyncio.sleep(0)
                return Listed(api_version, position)
            except ApiError as error:
                if await is_absent(api, collection, api_version, error):
                    break
                if error.status != 410 or last_try:  # 410: the continue token has expired
                    raise
    return None


async def is_absent(api: Api, collection: Collection, api_version: str, error: ApiError) -> bool:
    """The server refuses before it looks, so "forbidden" may also be said of a kind that is not installed."""
    if collection.always_served or error.status not in (403, 404):
        return False
    if error.status == 404:
        return True
    try:
        resources = items(await api.json(f"/apis/{api_version}", 2), "resources")
    except ApiError as second:
        return second.status == 404
    return all(resource.get("name") != collection.kind.plural for resource in resources)
