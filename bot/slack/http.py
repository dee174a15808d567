"""POST /slack/events."""

from collections.abc import Callable

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp


def route(current_app: Callable[[], AsyncApp | None]) -> web.RouteDef:
    """There is no app until Slack has said who the bot is. Slack sends a refused event again."""

    async def events(request: web.Request) -> web.Response:
        if (app := current_app()) is None:
            raise web.HTTPServiceUnavailable(text="not connected to Slack")
        try:
            parsed = await to_bolt_request(request)
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            raise web.HTTPBadRequest(text="not a Slack payload") from None
        if not request.headers.get("x-slack-request-timestamp", "").isdecimal():
            raise web.HTTPUnauthorized(text="not signed")
        return await to_aiohttp_response(await app.async_dispatch(parsed))

    return web.post("/slack/events", events)
