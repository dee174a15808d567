"""One program that is started before its input is known.

Helm spends most of a small render on starting, before it reads its values. So the render of a fix is started while the
events are read and the fix is worked out.
"""

import threading
from collections.abc import Hashable
from contextlib import AbstractContextManager, ExitStack
from typing import NamedTuple

from bot.sources.process import Child

WAIT_SECONDS = 5  # a little longer than the events may take


class _Waiting(NamedTuple):
    key: Hashable
    child: Child
    cleanup: ExitStack


class Standby:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: _Waiting | None = None

    def keep(self, key: Hashable, start: AbstractContextManager[Child]) -> None:
        """Starts the program in place of any earlier one. It is ended if nobody takes it in time."""
        cleanup = ExitStack()
        new = _Waiting(key, cleanup.enter_context(start), cleanup)
        with self._lock:
            old, self._waiting = self._waiting, new
        timer = threading.Timer(WAIT_SECONDS, self._expire, [new])
        timer.daemon = True
        timer.start()
        if old:
            old.cleanup.close()

    def take(self, key: Hashable, stack: ExitStack) -> Child | None:
        """The program that was kept under this key, if it still waits. `stack` is to end it."""
        with self._lock:
            waiting = self._waiting
            if waiting is None or waiting.key != key or waiting.child.poll() is not None:
                return None
            self._waiting = None
        stack.enter_context(waiting.cleanup)
        return waiting.child

    def _expire(self, waiting: _Waiting) -> None:
        with self._lock:
            if self._waiting is not waiting:
                return
            self._waiting = None
        waiting.cleanup.close()
