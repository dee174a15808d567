"""The Socket Mode connection, kept up."""

import asyncio
import logging

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError

from bot.errors import InputError
from bot.slack.client import Slack

log = logging.getLogger(__name__)
CHECK_SECONDS = 0.25
CONNECT_SECONDS = 10
_BAD_TOKEN = ("invalid_auth", "not_authed", "not_allowed_token_type", "token_revoked", "missing_scope")


class SocketMode:
    def __init__(self, app: AsyncApp, slack: Slack, app_token: str) -> None:
        self._client = AsyncSocketModeHandler(app, app_token, web_client=slack.web).client
        self._client.proxy = slack.web.proxy
        self._client.auto_reconnect_enabled = self._client.default_auto_reconnect_enabled = False

    async def is_connected(self) -> bool:
        return await self._client.is_connected()

    async def run(self, patient: bool) -> None:
        """The SDK can reconnect by itself, but takes ten seconds to notice, and retries a spent URL for ever.

        Unless `patient`, a token that has never worked raises InputError.
        """
        pause, has_connected = CHECK_SECONDS, False
        while True:
            if await self.is_connected():
                pause, has_connected = CHECK_SECONDS, True
            else:
                self._client.wss_uri = self._client.last_ping_pong_time = None
                self._client.stale = True
                try:
                    async with asyncio.timeout(CONNECT_SECONDS):
                        await self._client.connect_to_new_endpoint()
                except Exception as error:
                    data = getattr(error.response, "data", None) if isinstance(error, SlackApiError) else None
                    code = data.get("error") if isinstance(data, dict) else None
                    if code in _BAD_TOKEN and not has_connected and not patient:
                        cause = f"Slack answers {code}; it must be an app-level token with connections:write"
                        raise InputError(cause, "SLACK_APP_TOKEN") from None
                    log.warning("cannot open the socket: %s", code or type(error).__name__)
                    pause = min(pause * 2, 30)
            await asyncio.sleep(pause)

    async def close(self) -> None:
        await self._client.close()  # type: ignore[no-untyped-call]
