"""A page's successor is asked for as soon as its token has arrived."""

import asyncio
import json

import pytest
from aiohttp import web

from bot.errors import UnreachableError
from tests.scheduler.builders import pod

HEAD = b'{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"1","continue":"second"},"items":['


def two_pages(rest_of_first):
    """The first page's items follow only once the second page has been asked for."""
    second_asked = asyncio.Event()

    async def serve(request):
        if request.path != "/api/v1/pods":
            return None
        if request.query.get("continue") == "second":
            second_asked.set()
            return web.json_response({"items": [pod("late", "a")]})
        stream = web.StreamResponse()
        await stream.prepare(request)
        await stream.write(HEAD)
        await second_asked.wait()
        await stream.write(rest_of_first)
        return stream

    return serve


async def test_pages_overlap_and_stay_in_order(api, connect):
    api.fault = two_pages(json.dumps(pod("early", "a")).encode() + b"]}")
    assert list((await connect().source("lab").snapshot()).pods["shop"]) == ["early", "late"]


async def test_a_page_that_breaks_after_its_token_fails_the_list(api, connect):
    api.fault = two_pages(b'{"metadata":')
    with pytest.raises(UnreachableError, match="not a Kubernetes list"):
        await connect().source("lab").snapshot()


async def test_a_token_inside_an_item_is_not_followed(api, connect):
    tricky = pod("tricky", "a")
    tricky["metadata"]["continue"] = "elsewhere"
    page = {"kind": "PodList", "apiVersion": "v1", "metadata": {}, "items": [tricky]}

    async def serve(request):
        return web.Response(text=json.dumps(page, separators=(",", ":"))) if request.path == "/api/v1/pods" else None

    api.fault = serve
    assert list((await connect().source("lab").snapshot()).pods["shop"]) == ["tricky"]
    assert not any("continue" in request.query for request in api.requests)
