"""Runs diagnoses off the event loop, in lanes, so that a light one never queues behind a heavy one.

Threads share one interpreter, so each lane gives out few turns. A turn also ends after a time, while its work goes on:
work that waits for a hung helm or git then holds up nothing else.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
MOST_THREADS = 128  # in a lane; it takes this many hung programs to fill one


def _guarded(work: Callable[[], T]) -> T:
    try:
        return work()
    except StopIteration as error:  # a future cannot hold it, and would be awaited for ever
        raise RuntimeError("an iterator was empty") from error


class Lane:
    def __init__(self, name: str, turns: int, turn_seconds: float) -> None:
        self._threads = ThreadPoolExecutor(MOST_THREADS, name)
        self._turns, self._turn_seconds = asyncio.Semaphore(turns), turn_seconds

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        await self._turns.acquire()
        with contextlib.ExitStack() as held:
            held.callback(self._turns.release)
            held.callback(asyncio.get_running_loop().call_later(self._turn_seconds, held.close).cancel)
            yield

    async def in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, _guarded, work)

    async def run(self, work: Callable[[], T]) -> T:
        async with self.turn():
            return await self.in_thread(work)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
