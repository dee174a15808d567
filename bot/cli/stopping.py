"""Leaving on a signal, without waiting for a hung git, helm or database."""

import contextlib
import logging
import os
import signal
import threading
from collections.abc import Iterator

from bot.sources import process

log = logging.getLogger(__name__)
SIGNALS = (signal.SIGTERM, signal.SIGINT)


@contextlib.contextmanager
def at_once() -> Iterator[None]:
    def leave(number: int, _: object) -> None:
        process.end_all()
        raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, leave) for number in SIGNALS if is_main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def within(seconds: float) -> None:
    """Ends the process then, if it has not ended. Unfinished rows fall due again when their leases lapse."""

    def give_up() -> None:
        log.error("could not stop in order within %g seconds", seconds)
        process.end_all()
        os._exit(1)

    timer = threading.Timer(seconds, give_up)
    timer.daemon = True
    timer.start()
