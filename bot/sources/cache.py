"""A bounded memo that threads share: work on one key is done once, while other keys go on."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, NamedTuple, TypeVar

from bot.errors import InputError

T = TypeVar("T")
FAILURE_SECONDS = 30  # arbitrary: spares a burst of questions the same timeout, yet soon sees a repair


class _Failure(NamedTuple):
    """An InputError without its traceback, which would keep its frames alive."""

    cause: str
    file: str | None
    line: int | None


class Cache(Generic[T]):
    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._entries: OrderedDict[Hashable, tuple[Future[T | _Failure], float]] = OrderedDict()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            entry = self._entries.get(key)
            if mine := entry is None or entry[1] < time.monotonic():
                entry = self._entries[key] = Future(), float("inf")
            assert entry
            self._entries.move_to_end(key)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
        future = entry[0]
        if mine:
            try:
                future.set_result(make())
            except InputError as error:
                future.set_result(_Failure(error.cause, error.file, error.line))
                self._expire(key, future, FAILURE_SECONDS)
            except BaseException as error:
                future.set_exception(error)
                self._expire(key, future, 0)
        result = future.result()
        if isinstance(result, _Failure):
            raise InputError(*result)
        return result

    def _expire(self, key: Hashable, future: "Future[T | _Failure]", seconds: float) -> None:
        with self._lock:
            if key in self._entries:
                self._entries[key] = future, time.monotonic() + seconds
