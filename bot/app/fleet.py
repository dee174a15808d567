"""Asks every cluster at once what is stuck on it. One that is slow or broken holds up no other."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from bot.answers.ahead import fleet
from bot.answers.investigation import Investigation
from bot.errors import InputError
from bot.model.ahead import Fleet, Survey
from bot.model.question import Question
from bot.model.report import Report

Study = Callable[[Question, Callable[[Investigation], Survey]], Awaitable[Survey | Report]]
SECONDS = 60


async def survey(study: Study, clusters: Sequence[str], serves: Callable[[str], bool] = bool) -> Fleet:
    async def one(cluster: str) -> Survey:
        if not serves(cluster):
            return Survey(cluster, unread="another replica serves it, so ask about it by name")
        try:
            found = await asyncio.wait_for(study(Question("cluster", cluster=cluster), fleet.survey), SECONDS)
        except (TimeoutError, InputError) as error:
            return Survey(cluster, unread=str(error) or f"no answer in {SECONDS} s")
        return found if isinstance(found, Survey) else Survey(cluster, unread=found.headline.what)

    return fleet.gathered(await asyncio.gather(*map(one, sorted(clusters))))
