"""Runs diagnoses off the event loop, a few at a time.

More at once would only starve the event loop of the interpreter. But one that waits for helm or git gives up its turn,
so that a hung program holds up no other question.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
TURNS = 4
MOST_THREADS = 128
LOOK_SECONDS = 0.1
IDLE_SHARE = 0.2  # of one core: a process that uses less is waiting


class Thinkers:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MOST_THREADS, "diagnosis")
        self._turns = asyncio.Semaphore(TURNS)

    async def run(self, work: Callable[[], T]) -> T:
        async with self._turns:
            result = asyncio.get_running_loop().run_in_executor(self._threads, work)
            try:
                await _while_busy(result)
            except asyncio.CancelledError:
                result.cancel()
                raise
        return await result

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


async def _while_busy(result: asyncio.Future[T]) -> None:
    while not result.done():
        before = time.process_time()
        await asyncio.wait([result], timeout=LOOK_SECONDS)
        if time.process_time() - before < IDLE_SHARE * LOOK_SECONDS:
            return
