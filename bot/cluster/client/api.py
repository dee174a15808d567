"""The one way to an API server. It can only GET.

A request is given up when it stops making progress, not after a fixed time: a list of 150,000 pods may take minutes,
but a dead server must be reported within seconds.
"""

import asyncio
import contextlib
import ipaddress
import os
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import aiohttp_socks
import msgspec

from bot import redact
from bot.cluster.client import credentials
from bot.cluster.client.credentials import Access
from bot.cluster.client.kubeconfig import Context
from bot.errors import UnreachableError

PATIENCE = 6.5  # seconds without progress
PROGRESS_BYTES = 16 << 10  # a trickle slower than this for each PATIENCE is no progress
MAX_REPLY_BYTES = 512 << 20
PEEK_BYTES = 2048
RETRY_CREDENTIALS_SECONDS = 5  # each kind's watch would otherwise run a failing plugin for itself
_REFUSALS = {401: "the credentials were refused (401 Unauthorized)", 403: "forbidden", 404: "not found (404)"}


class ApiError(UnreachableError):
    """`status` is the HTTP status, or 0 when there was no usable reply."""

    def __init__(self, reason: str, status: int = 0) -> None:
        super().__init__(reason)
        self.status = status


class Api:
    def __init__(self, context: Callable[[], Context]) -> None:
        self._context = context
        self._access: Access | None = None
        self._renewal: asyncio.Task[Access] | None = None
        self._refused: tuple[str, float] | None = None  # why there are no credentials, and when to try again
        self._sessions: dict[str | None, aiohttp.ClientSession] = {}  # by SOCKS proxy
        self._skew = 0.0
        self.progressed = 0.0  # when, by the monotonic clock, a list last made progress

    def now(self) -> float:
        """The server's clock."""
        return time.time() + self._skew

    async def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()
            await asyncio.gather(self._renewal, return_exceptions=True)
        for session in self._sessions.values():
            await session.close()

    async def get(
        self,
        path: str,
        query: Mapping[str, str] | None = None,
        patience: float = 0,
        peek: Callable[[bytes], None] | None = None,
    ) -> bytes:
        """`peek` is given the start of the reply while the rest is on its way."""
        patience = patience or PATIENCE
        async with self._guard(patience) as deadline, await self._open(path, query or {}) as reply:
            chunks, size, counted = [], 0, 0
            async for chunk in reply.content.iter_any():
                chunks.append(chunk)
                if peek and size < PEEK_BYTES:
                    peek(b"".join(chunks))
                size += len(chunk)
                if size > MAX_REPLY_BYTES:
                    raise ApiError(f"a reply is larger than {MAX_REPLY_BYTES >> 20} MiB")
                if size - counted >= PROGRESS_BYTES:
                    counted, self.progressed = size, time.monotonic()
                    deadline.reschedule(asyncio.get_running_loop().time() + patience)
            return b"".join(chunks)

    async def json(self, path: str, patience: float = 0) -> Any:
        try:
            return msgspec.json.decode(await self.get(path, patience=patience))
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise ApiError("the reply is not from a Kubernetes API server") from None

    async def lines(self, path: str, query: Mapping[str, str], patience: float) -> AsyncGenerator[list[bytes]]:
        """A watch's lines as they arrive. The first, empty, batch says that the server accepted it."""
        async with self._guard(PATIENCE * 2):
            reply = await self._open(path, query)
        async with reply:
            yield []
            rest = b""
            while True:
                async with self._guard(patience):
                    chunk = await reply.content.read(1 << 18)
                if not chunk:
                    return
                *lines, rest = (rest + chunk).split(b"\n")
                if len(rest) > 32 << 20:
                    raise ApiError("a watch event has no end")
                yield lines

    @contextlib.asynccontextmanager
    async def _guard(self, patience: float) -> AsyncIterator[asyncio.Timeout]:
        try:
            async with asyncio.timeout(patience) as deadline:
                yield deadline
        except TimeoutError:
            waiting = self._renewal and not self._renewal.done()
            who = "the credential plugin" if waiting else "the API server"
            raise ApiError(f"timed out: {who} did not answer for {patience:g} s") from None
        except (aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError, asyncio.IncompleteReadError) as error:
            raise ApiError(f"cannot connect through the SOCKS proxy: {redact.text(str(error))}") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise ApiError(_reason(error)) from None

    async def _renew(self) -> Access:
        try:
            async with asyncio.timeout(60):
                self._access = await credentials.access(await asyncio.to_thread(self._context))
        except UnreachableError as error:
            self._refused = str(error), time.monotonic() + RETRY_CREDENTIALS_SECONDS
            raise
        return self._access

    async def _credentials(self) -> Access:
        """Requests share one renewal, which outlives any one of them: a slow plugin then serves the next."""
        if self._access and time.monotonic() < self._access.renew_at:
            return self._access
        if self._refused and time.monotonic() < self._refused[1]:
            raise UnreachableError(self._refused[0])
        if not self._renewal or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
            self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._renewal)

    def _session(self, socks: str | None) -> aiohttp.ClientSession:
        if socks not in self._sessions:
            pool: dict[str, Any] = {"limit": 0, "keepalive_timeout": 60}
            if socks:  # as for kubectl, the proxy resolves the server's name
                connector = aiohttp_socks.ProxyConnector.from_url(
                    socks.replace("socks5h", "socks5", 1), rdns=True, **pool
                )
            self._sessions[socks] = aiohttp.ClientSession(
                connector=connector if socks else aiohttp.TCPConnector(**pool),
                timeout=aiohttp.ClientTimeout(),
                headers={"Accept": "application/json", "User-Agent": "whypending"},
                read_bufsize=1 << 18,
            )
        return self._sessions[socks]

    async def _open(self, path: str, query: Mapping[str, str]) -> aiohttp.ClientResponse:
        attempts = 0
        while True:
            attempts += 1
            access = await self._credentials()
            socks = access.proxy if credentials.is_socks(access.proxy) else None
            local = _is_loopback(access.server)  # there, compressing costs more than it saves
            reply = await self._session(socks).get(
                access.server + path,
                params=query,
                headers=[*access.headers, ("Accept-Encoding", "identity" if local else "gzip")],
                ssl=access.tls,
                server_hostname=access.server_name,
                proxy=None if socks else access.proxy,
                allow_redirects=False,
            )
            self._set_clock(reply.headers.get("Date"))
            if reply.status == 200:
                return reply
            async with reply:
                body = await reply.content.read(4096)
            if reply.status == 401 and attempts == 1:
                self._access = None if self._access is access else self._access
            elif reply.status == 429 and attempts <= 5:
                wait = reply.headers.get("Retry-After", "")
                await asyncio.sleep(min(int(wait), 3) if wait.isdecimal() else 1)
            elif reply.status >= 500 and attempts <= 2:
                await asyncio.sleep(0.2 * attempts)
            else:
                raise ApiError(_REFUSALS.get(reply.status) or _complaint(reply.status, body), reply.status)

    def _set_clock(self, date: str | None) -> None:
        with contextlib.suppress(ValueError, TypeError):
            # The header is cut to whole seconds, and this process may have been slow to see it.
            skew = parsedate_to_datetime(date or "").timestamp() + 0.5 - time.time()
            self._skew = skew if abs(skew) > 3 else 0


def _is_loopback(server: str) -> bool:
    host = urlsplit(server).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _complaint(status: int, body: bytes) -> str:
    try:
        said = ": " + " ".join(redact.text(msgspec.json.decode(body)["message"]).split())[:160]
    except (ValueError, msgspec.DecodeError, LookupError, TypeError, RecursionError):
        said = ""
    return f"the API server answered {status}{said}"


def _reason(error: Exception) -> str:
    """Only words of our own and of the system: a library's message may quote a header or an address's password."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"the certificate of {error.host}:{error.port} is not trusted"
    if isinstance(error, aiohttp.ClientSSLError):
        return f"TLS with {error.host}:{error.port} failed"
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host, or no route to it"
        return f"cannot connect to {error.host}:{error.port}: {cause.lower()}"
    if isinstance(error.__cause__, ssl.SSLCertVerificationError):  # through a SOCKS proxy
        return "the API server's certificate is not trusted"
    if isinstance(error, ValueError):
        return "the kubeconfig's server address, proxy or token is malformed"
    return f"the connection to the API server broke ({type(error).__name__})"
