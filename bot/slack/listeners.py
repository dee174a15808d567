"""The Bolt app. A listener only stores a row; Slack is acknowledged after that, and not at all if it fails."""

import logging
import re
from collections.abc import Awaitable, Callable

from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient

from bot.slack import payloads
from bot.slack.client import Identity
from bot.slack.payloads import Payload
from bot.store.records import Incoming

log = logging.getLogger(__name__)
_ANY = re.compile(".*")


def build(me: Identity, signing_secret: str | None, accept: Callable[[Incoming], Awaitable[None]]) -> AsyncApp:
    """Bolt is given no token, with which it would call auth.test while an event waits for its acknowledgement."""

    async def authorize() -> AuthorizeResult:
        return AuthorizeResult(enterprise_id=me.enterprise, team_id=me.team, bot_user_id=me.user, bot_id=me.bot)

    app = AsyncApp(
        name="whypending",
        client=AsyncWebClient(),
        authorize=authorize,
        signing_secret=signing_secret,
        request_verification_enabled=signing_secret is not None,
        process_before_response=True,
    )

    @app.event(_ANY)
    async def event(body: Payload) -> None:
        if incoming := payloads.from_event(body, me):
            await accept(incoming)

    @app.command(_ANY)
    async def command(body: Payload, ack: AsyncAck) -> None:
        await accept(payloads.from_command(body, me))
        await ack()

    @app.message_shortcut(_ANY)
    async def shortcut(body: Payload, ack: AsyncAck) -> None:
        await accept(payloads.from_shortcut(body, me))
        await ack()

    @app.action(_ANY)
    async def click(body: Payload, ack: AsyncAck) -> None:
        if incoming := payloads.from_click(body, me):
            await accept(incoming)
        await ack()

    @app.error
    async def fault(error: Exception) -> BoltResponse:
        log.error("not acknowledged: %s: %s", type(error).__name__, error)
        return BoltResponse(status=500, body="")

    return app
