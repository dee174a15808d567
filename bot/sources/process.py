"""Runs git and helm: no shell, no terminal, and limits on time, output and memory."""

import contextlib
import os
import resource
import select
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bot import redact
from bot.errors import InputError

MAX_ERROR_BYTES = 64 << 10


class Finished(NamedTuple):
    status: int
    output: bytes
    error: str


class TooSlowError(InputError):
    """The program was stopped at its time limit."""


Child = subprocess.Popen[bytes]
_children: set[Child] = set()
_stopping = threading.Event()


def end_all() -> None:
    """For a process that is about to exit. Each child has a session of its own, so no signal to us reaches it."""
    _stopping.set()
    for child in list(_children):
        _kill(child)


def _kill(child: Child) -> None:
    if child.returncode is None:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)


def run(
    command: Sequence[str],
    *,
    env: Mapping[str, str],
    timeout: float,
    max_output: int,
    stdin: bytes = b"",
) -> Finished:
    with started(command, env, cwd=None, max_memory=None) as child:
        return exchange(child, os.path.basename(command[0]), stdin, timeout, max_output)


@contextlib.contextmanager
def started(command: Sequence[str], env: Mapping[str, str], cwd: str | None, max_memory: int | None) -> Iterator[Child]:
    """The running program. If it has not ended by the end of the block, it is killed, with its children."""
    name, pipe = os.path.basename(command[0]), subprocess.PIPE
    try:
        child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True
        )
    except FileNotFoundError:
        raise InputError(f"{name} is not installed") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{name} could not be started: {error}") from None
    with child:
        _children.add(child)
        try:
            if _stopping.is_set():
                raise InputError(f"{name} was not run, as whypending is stopping")
            if max_memory and hasattr(resource, "prlimit"):
                with contextlib.suppress(OSError, ValueError):
                    resource.prlimit(child.pid, resource.RLIMIT_DATA, (max_memory, max_memory))
            yield child
        finally:
            _children.discard(child)
            _kill(child)


def exchange(child: Child, name: str, stdin: bytes, timeout: float, max_output: int) -> Finished:
    assert child.stdin and child.stdout and child.stderr
    deadline, unsent = time.monotonic() + timeout, memoryview(stdin)
    output, error = bytearray(), bytearray()
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdin, selectors.EVENT_WRITE)
        selector.register(child.stdout, selectors.EVENT_READ, output)
        selector.register(child.stderr, selectors.EVENT_READ, error)
        while selector.get_map() and (left := deadline - time.monotonic()) > 0:
            for key, _ in selector.select(left):
                if key.data is None:
                    try:
                        unsent = unsent[os.write(key.fd, unsent[: select.PIPE_BUF]) :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        selector.unregister(child.stdin)
                        child.stdin.close()
                elif chunk := os.read(key.fd, 1 << 16):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
            del error[MAX_ERROR_BYTES:]
            if len(output) > max_output:
                raise InputError(f"{name} printed more than the limit of {max_output >> 20} MiB")
        if not selector.get_map():
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = child.wait(max(deadline - time.monotonic(), 0.1))
                return Finished(status, bytes(output), error.decode(errors="replace"))
    raise TooSlowError(f"{name} took longer than {timeout:g} seconds")


def summary(error: str) -> str:
    """A program's complaint as one short line that is safe to show."""
    line = " ".join(redact.text(error).split())
    return line if len(line) <= 500 else f"{line[:250]} … {line[-250:]}"
