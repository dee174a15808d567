"""An API server's lists and watches on a loopback port, for faults and sizes that the real one cannot be given."""

import asyncio
import contextlib
import json
import ssl
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path

from aiohttp import web

from bot.cluster.kinds import KINDS

PLURALS = {kind.name: kind.plural for kind in KINDS}
BUILT_IN = ("v1", "apps/v1", "batch/v1", *(f"{g}.k8s.io/v1" for g in ("storage", "scheduling", "node", "coordination")))
Content = bytes | Callable[[], bytes]
Fault = Callable[[web.Request], Awaitable[web.StreamResponse | None]]


def write_kubeconfig(path: Path, server: str, *contexts: str, user: dict | None = None) -> str:
    config = {
        "current-context": contexts[0],
        "clusters": [{"name": name, "cluster": {"server": server}} for name in contexts],
        "users": [{"name": "user", "user": user or {"token": "test-token"}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": "user"}} for name in contexts],
    }
    path.write_text(json.dumps(config))
    return str(path)


def refusal(status: int, message: str = "refused", **headers: str) -> web.Response:
    return web.json_response({"kind": "Status", "code": status, "message": message}, status=status, headers=headers)


class FakeApi:
    """It keeps no history: a watch that has missed a change gets 410. `fault` may answer in its place, or delay."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self._tls = tls
        self.objects: dict[str, dict[tuple[str, str], Content]] = defaultdict(dict)
        self.served = set(BUILT_IN)
        self.requests: list[web.Request] = []
        self.fault: Fault | None = None
        self.watches: dict[str, dict[web.StreamResponse, tuple[str, asyncio.Event]]] = defaultdict(dict)
        self.version = 1
        self._changed_at: dict[str, int] = defaultdict(int)
        self._lists: dict[str, list[Content]] = {}

    async def __aenter__(self) -> "FakeApi":
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.05, access_log=None, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls).start()
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    def add(self, *objects: dict) -> None:
        """Unseen by any watch."""
        for obj in objects:
            meta = obj["metadata"]
            self.objects[PLURALS[obj["kind"]]][meta.get("namespace", ""), meta["name"]] = json.dumps(obj).encode()

    async def change(self, how: str, obj: dict) -> None:
        meta = obj["metadata"]
        content = json.dumps(obj | {"metadata": meta | {"resourceVersion": str(self.version + 1)}}).encode()
        await self.send(how, PLURALS[obj["kind"]], meta.get("namespace", ""), meta["name"], content)

    async def send(self, how: str, plural: str, namespace: str, name: str, content: Content) -> None:
        self.version += 1
        self._changed_at[plural] = self.version
        self.objects[plural][namespace, name] = content
        if how == "DELETED":
            del self.objects[plural][namespace, name]
        for stream, (scope, _) in list(self.watches[plural].items()):
            if scope in ("", namespace):
                await stream.write(b'{"type":"%s","object":%s}\n' % (how.encode(), _bytes(content)))

    def end_watches(self, plural: str) -> None:
        for _, ended in self.watches.pop(plural, {}).values():
            ended.set()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        self.requests.append(request)
        if self.fault and (instead := await self.fault(request)) is not None:
            return instead
        if request.path == "/version":
            return web.json_response({"gitVersion": "v1.34.3"})
        if request.path == "/apis":
            return web.json_response({"groups": [{"versions": [{"groupVersion": v}]} for v in sorted(self.served)]})
        root, *parts = request.path.strip("/").split("/")
        length = 1 if root == "api" else 2
        api_version, parts = "/".join(parts[:length]), parts[length:]
        if api_version not in self.served:
            return refusal(404)
        if not parts:
            return web.json_response({"resources": [{"name": plural} for plural in PLURALS.values()]})
        namespace = parts[1] if len(parts) == 3 else ""
        handler = self._watch if request.query.get("watch") else self._list
        return await handler(request, parts[-1], namespace)

    async def _list(self, request: web.Request, plural: str, namespace: str) -> web.StreamResponse:
        name, _, start = request.query.get("continue", f"{self.version}-{len(self.requests)}:0").partition(":")
        if start == "0":
            self._lists[name] = [item for (space, _), item in self.objects[plural].items() if namespace in ("", space)]
        listed, end = self._lists[name], int(start) + int(request.query.get("limit", 10**9))
        position = {"resourceVersion": name.split("-")[0]}
        if end < len(listed):
            position["continue"] = f"{name}:{end}"
        else:
            del self._lists[name]
        items = b",".join(map(_bytes, listed[int(start) : end]))
        return web.Response(body=b'{"metadata":%s,"items":[%s]}' % (json.dumps(position).encode(), items))

    async def _watch(self, request: web.Request, plural: str, namespace: str) -> web.StreamResponse:
        stream, ended = web.StreamResponse(), asyncio.Event()
        await stream.prepare(request)
        if int(request.query["resourceVersion"]) < self._changed_at[plural]:
            await stream.write(b'{"type":"ERROR","object":{"kind":"Status","metadata":{},"code":410}}\n')
            return stream
        self.watches[plural][stream] = namespace, ended
        try:
            while not ended.is_set():  # whatever its timeoutSeconds: without a history, it could not be resumed
                await stream.write(
                    b'{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"%d"}}}\n' % self.version
                )
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), 10)
        finally:
            self.watches[plural].pop(stream, None)
        return stream


def _bytes(content: Content) -> bytes:
    return content if isinstance(content, bytes) else content()
