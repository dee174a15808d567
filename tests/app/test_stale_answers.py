import asyncio

from msgspec.structs import replace

from bot.app.engine import Engine
from bot.model.question import Question
from tests.diagnosis.world import on


def test_an_old_view_gives_its_age_in_the_first_line(world):
    world.pool("web")
    world.release(on("web"), ["web-0"])

    async def first_line():
        async with Engine(world.config()) as engine:
            snapshot, _ = await engine.read("prod")
            engine.read = lambda _: asyncio.sleep(0, (replace(snapshot, stale_seconds=600), None))
            return (await engine.answer(Question("pending", "app", "prod"))).headline.what

    assert asyncio.run(first_line()).endswith("1 of 1 ready. That was 10 min ago: the cluster has not answered since.")
