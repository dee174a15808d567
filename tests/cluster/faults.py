"""Values for `FakeApi.fault`."""

import asyncio

from tests.cluster.fake_api import refusal


def on(ending, reply):
    async def fault(request):
        return await reply(request) if request.path.endswith(ending) else None

    return fault


def refusing(ending, status):
    async def reply(_):
        return refusal(status)

    return on(ending, reply)


async def hang(_):
    await asyncio.Event().wait()
