"""The way in from Slack, by Socket Mode or HTTP. It comes up when Slack does, so the rest need not wait for it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from slack_bolt.async_app import AsyncApp
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt

from bot.app.chat.port import ChatLockedError, ChatRefusedError, ChatUnavailableError
from bot.config.environment import Environment
from bot.errors import InputError
from bot.slack import listeners
from bot.slack.client import Identity, Slack
from bot.slack.socket_mode import SocketMode
from bot.store.records import Incoming

log = logging.getLogger(__name__)
RETRY_SECONDS = 2


class Receiver:
    """Unless `patient`, a Slack that cannot be used at the start is taken for a wrong setting: InputError."""

    def __init__(
        self, slack: Slack, env: Environment, accept: Callable[[Incoming], Awaitable[None]], *, patient: bool
    ) -> None:
        self._slack, self._env, self._accept, self._patient = slack, env, accept, patient
        self.app: AsyncApp | None = None
        self._socket: SocketMode | None = None

    async def prepare(self) -> None:
        if not self._patient:
            await self._identify()

    async def run(self) -> None:
        while self.app is None:
            try:
                await self._identify()
            except InputError as error:
                log.warning("going on with the waiting work, without Slack: %s", error)
                await asyncio.sleep(RETRY_SECONDS)
        checking = asyncio.create_task(self._slack.keep_checking())
        try:
            if self._env.app_token:
                self._socket = SocketMode(self.app, self._slack, self._env.app_token)
                await self._socket.run(self._patient)
            await checking
        finally:
            checking.cancel()

    async def fault(self) -> str | None:
        """Why questions cannot be received or answered."""
        if self._slack.locked:
            return f"Slack refuses SLACK_BOT_TOKEN: {self._slack.locked}"
        is_connected = await self._socket.is_connected() if self._socket else not self._env.app_token
        return None if self.app and is_connected else "not connected to Slack"

    async def close(self) -> None:
        if self._socket:
            await self._socket.close()

    async def _identify(self) -> None:
        retry = retry_if_exception(lambda error: type(error) is ChatUnavailableError)
        try:
            me: Identity = await AsyncRetrying(retry=retry, stop=stop_after_attempt(3), reraise=True)(
                self._slack.identity
            )
        except (ChatRefusedError, ChatLockedError) as error:
            raise InputError(f"Slack answers {error}; copy the app's Bot User OAuth Token", "SLACK_BOT_TOKEN") from None
        except ChatUnavailableError as error:
            raise InputError(
                f"cannot reach Slack ({error}); check the network, HTTPS_PROXY and SLACK_API_URL"
            ) from None
        self.app = listeners.build(me, self._env.signing_secret, self._accept)
