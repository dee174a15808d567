"""Slack's Web API, with its failures sorted into those worth a retry and the rest. All that it sends is redacted."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, TypeVar

import aiohttp
from msgspec import Struct
from slack_sdk.errors import SlackApiError, SlackRequestError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from bot import redact
from bot.app.chat.port import ChatLockedError, ChatRefusedError, ChatUnavailableError
from bot.config.environment import proxy_for
from bot.report.blocks import Message
from bot.slack.text import readable

log = logging.getLogger(__name__)
T = TypeVar("T")
TIMEOUT_SECONDS = 15
MAX_PAGES = 30
SHARED_SECONDS = 60  # how long "is this channel shared?" is remembered
_TRANSIENT = {"internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org"}
_BAD_TOKEN = {
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "not_allowed_token_type",
    "org_login_required",
    "team_access_not_granted",
}
_POST = "chat.postMessage"
_CANNOT_POST = "missing_scope: chat:write"
RECHECK_SECONDS, IDLE_RECHECK_SECONDS = 3, 60  # of a token that is refused, and of one that works
LOCKED_POST_SECONDS = 30  # a refused post counts for this long, whatever auth.test says


class Identity(Struct, frozen=True):
    user: str
    team: str
    enterprise: str | None
    bot: str | None
    scopes: frozenset[str] | None  # None when Slack does not say


class Slack:
    """Implements bot.app.chat.port.Chat."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        token: str,
        url: str | None,
        on_error: Callable[[str, Exception], None] | None = None,
    ) -> None:
        base_url = (url or AsyncWebClient.BASE_URL).rstrip("/") + "/"
        # No retry handlers: the default one sends a message again after a dropped connection.
        self.web = AsyncWebClient(token, base_url, timeout=TIMEOUT_SECONDS, session=session, retry_handlers=[])
        self.web.proxy = proxy_for(base_url)  # the SDK ignores NO_PROXY
        self.locked: str | None = None  # why the token cannot be used
        self._on_error = on_error
        self._post_locked_until = 0.0
        self._shared: dict[str, tuple[float, bool | None]] = {}

    async def identity(self) -> Identity:
        found = await self.call("auth.test")
        scopes = found.headers.get("x-oauth-scopes")
        granted = frozenset(scope.strip() for scope in scopes.split(",")) if scopes else None
        if granted is not None and "chat:write" not in granted:
            self.locked = _CANNOT_POST
        elif time.monotonic() >= self._post_locked_until:
            self.locked = None
        return Identity(
            found.get("user_id", ""), found.get("team_id", ""), found.get("enterprise_id"), found.get("bot_id"), granted
        )

    async def keep_checking(self) -> None:
        """Keeps `locked` current while there is nothing to post."""
        checked = time.monotonic()
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            if self.locked or time.monotonic() - checked > IDLE_RECHECK_SECONDS:
                with contextlib.suppress(ChatRefusedError, ChatUnavailableError):
                    await self.identity()
                checked = time.monotonic()

    async def post(self, channel: str, thread: str | None, message: Message, marker: str) -> str:
        message = _redacted(message)
        blocks = [{**block, "block_id": marker} for block in message.blocks[:1]] + message.blocks[1:]
        request = self.web.chat_postMessage(
            channel=channel,
            thread_ts=thread,
            text=message.text,
            blocks=blocks,
            metadata={"event_type": "whypending_message", "event_payload": {"marker": marker}},
            parse="none",
            unfurl_links=False,
            unfurl_media=False,
        )
        posted = await self._once(_POST, request)
        self.locked, self._post_locked_until = None, 0
        return str(posted["ts"])

    async def whisper(self, channel: str, thread: str | None, user: str, message: Message) -> None:
        message = _redacted(message)
        request = self.web.chat_postEphemeral(
            channel=channel, thread_ts=thread, user=user, text=message.text, blocks=message.blocks, parse="none"
        )
        await self._once("chat.postEphemeral", request)

    async def publish_home(self, user: str, message: Message) -> None:
        view = {"type": "home", "blocks": _redacted(message).blocks}
        await self._retried("views.publish", lambda: self.web.views_publish(user_id=user, view=view))

    async def upload(self, channel: str, thread: str, filename: str, content: str) -> str:
        content = redact.text(content)
        request = self.web.files_upload_v2(channel=channel, thread_ts=thread, filename=filename, content=content)
        try:
            await self._once("files.upload", request)
        except (LookupError, TypeError, ValueError, AttributeError) as error:  # the SDK trusts each step's reply
            raise ChatRefusedError("unexpected_reply") from error
        return filename

    async def find(self, channel: str, thread: str | None, marker: str) -> str | None:
        method, place = ("conversations.replies", {"ts": thread}) if thread else ("conversations.history", {})
        pages = self._pages(method, MAX_PAGES if thread else 2, channel=channel, include_all_metadata=True, **place)
        async for page in pages:
            for message in page.get("messages") or ():
                if any(marker in mark for mark in _marks(message)):
                    return str(message["ts"])
        return None

    async def update(self, channel: str, ts: str, message: Message) -> None:
        message = _redacted(message)
        await self._retried(
            "chat.update",
            lambda: self.web.chat_update(
                channel=channel, ts=ts, text=message.text, blocks=message.blocks, parse="none"
            ),
        )

    async def root_text(self, channel: str, thread: str) -> str | None:
        found = await self._optional("conversations.replies", channel=channel, ts=thread, limit=1)
        roots = [message for message in found.get("messages") or () if message.get("ts") == thread]
        return readable(roots[0]) if roots else None

    async def permalink(self, channel: str, ts: str) -> str | None:
        return (await self._optional("chat.getPermalink", channel=channel, message_ts=ts)).get("permalink")

    async def direct_channel(self, user: str) -> str | None:
        return ((await self._optional("conversations.open", users=user)).get("channel") or {}).get("id")

    async def channel_members(self, channel: str) -> frozenset[str] | None:
        try:
            pages = [page async for page in self._pages("conversations.members", MAX_PAGES, channel=channel)]
        except ChatRefusedError:
            return None
        return frozenset(member for page in pages for member in page.get("members") or ()) or None

    async def group_members(self, group: str) -> tuple[str, ...] | None:
        users = (await self._optional("usergroups.users.list", usergroup=group)).get("users")
        return None if users is None else tuple(users)

    async def is_shared(self, channel: str) -> bool | None:
        until, shared = self._shared.get(channel, (0, None))
        if time.monotonic() >= until:
            info = (await self._optional("conversations.info", channel=channel)).get("channel")
            shared = bool(info.get("is_ext_shared") or info.get("is_pending_ext_shared")) if info else None
            self._shared[channel] = (time.monotonic() + SHARED_SECONDS, shared)
        return shared

    async def call(self, method: str, **params: Any) -> AsyncSlackResponse:
        """A method that is safe to repeat."""
        verb = "POST" if method in ("auth.test", "conversations.open", "apps.connections.open") else "GET"
        return await self._retried(method, lambda: self.web.api_call(method, http_verb=verb, params=dict(params)))

    async def _optional(self, method: str, **params: Any) -> dict[str, Any]:
        try:
            data = (await self.call(method, **params)).data
        except ChatRefusedError:
            return {}
        return data if isinstance(data, dict) else {}

    async def _pages(self, method: str, most: int, **params: Any) -> AsyncIterator[AsyncSlackResponse]:
        for _ in range(most):
            page = await self.call(method, limit=200, **params)
            yield page
            params["cursor"] = (page.get("response_metadata") or {}).get("next_cursor")
            if not params["cursor"]:
                return

    async def _retried(self, method: str, request: Callable[[], Awaitable[T]]) -> T:
        async def attempt() -> T:
            return await self._once(method, request())

        retry = retry_if_exception(lambda error: type(error) is ChatUnavailableError)
        return await AsyncRetrying(retry=retry, stop=stop_after_attempt(4), wait=_pause, reraise=True)(attempt)

    async def _once(self, method: str, request: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await request
        except (SlackApiError, SlackRequestError, aiohttp.ClientError, TimeoutError, OSError) as error:
            sorted_error = _sort(method, error)
            log.info("%s failed: %s", method, sorted_error)
            if isinstance(sorted_error, ChatLockedError):
                self.locked = str(sorted_error)
                if method == _POST:
                    self._post_locked_until = time.monotonic() + LOCKED_POST_SECONDS
            if self._on_error:
                self._on_error(method, sorted_error)
            raise sorted_error from error


def _redacted(message: Message) -> Message:
    return Message(redact.text(message.text), redact.strings(message.blocks))


def _sort(method: str, error: Exception) -> ChatRefusedError | ChatUnavailableError:
    if not isinstance(error, SlackApiError):
        return ChatUnavailableError(type(error).__name__)
    response = error.response
    status = getattr(response, "status_code", None) or getattr(response, "status", 0)
    data = getattr(response, "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    if status == 429 or code in ("ratelimited", "rate_limited"):
        wait = str(response.headers.get("Retry-After", ""))
        return ChatUnavailableError("ratelimited", retry_after=max(int(wait), 0.2) if wait.isdecimal() else 1)
    if code in _BAD_TOKEN:
        return ChatLockedError(code)
    if code == "missing_scope" and method == _POST:  # without any other scope, the bot does less but goes on
        return ChatLockedError(_CANNOT_POST)
    if (status >= 500 and status != 501) or code in _TRANSIENT or (status == 200 and not code):
        return ChatUnavailableError(code or f"HTTP {status}")
    return ChatRefusedError(code or f"HTTP {status}")


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return float(getattr(error, "retry_after", None) or 0.1 * 2**state.attempt_number)


def _marks(message: dict[str, Any]) -> Iterator[str]:
    """Slack drops metadata that it dislikes with only a warning, so the first block's ID repeats the marker."""
    yield str(((message.get("metadata") or {}).get("event_payload") or {}).get("marker"))
    yield from (str(block.get("block_id")) for block in (message.get("blocks") or ())[:1])
    yield from (str(file.get("name")) for file in message.get("files") or ())
