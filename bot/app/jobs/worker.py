"""Runs each row that falls due as a task of its own, for as long as this replica holds its lease."""

import asyncio
import contextlib
import logging
import time
from collections import Counter

from bot.app.chat import routing
from bot.app.chat.port import ChatUnavailableError
from bot.app.incidents import delivering, escalating, watching
from bot.app.jobs import historian
from bot.app.jobs.waker import Waker
from bot.app.runtime import Runtime
from bot.escalation.pagerduty import PagerDutyError
from bot.store import leases, retention
from bot.store.database import StoreError
from bot.store.leases import Claim, Key

log = logging.getLogger(__name__)
POLL_SECONDS = 0.5  # only for rows that another replica wrote
MAX_RUNNING = 500  # of each queue, so that no flood of questions leaves an escalation without room
MARGIN_SECONDS = 2  # work stops this long before its lease ends, so that two replicas never do it at once
PURGE_SECONDS = 3600
_HANDLERS = {
    "escalations": escalating.advance,
    "deliveries": delivering.deliver,
    "questions": routing.handle,
    "recoveries": escalating.check_recovery,
    "watches": watching.check,
}


class Worker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._running: dict[Key, asyncio.Task[None]] = {}
        self._leases: dict[Key, asyncio.Timeout] = {}
        self._next: dict[Key, Claim] = {}
        self._draining = False
        runtime.metrics.in_progress.set_function(lambda: len(self._running))

    def start(self, claim: Claim) -> None:
        """A row that is not started falls due again when its lease ends."""
        key = (claim.queue, claim.id)
        if key in self._running:  # claimed between its task's last commit and that task's end
            self._next[key] = claim
        elif not self._draining:
            self._running[key] = asyncio.create_task(self._handle(claim))

    async def recover(self) -> None:
        """Wakes every row: the config and the clusters may have changed while this replica was down."""
        database = self._runtime.database
        if database.attend():
            await leases.release_all(database, None, time.time())
        await leases.wake_all(database, time.time())

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for loop in (self._claim, self._renew, self._purge, Waker(self._runtime).run):
                group.create_task(loop())
            group.create_task(historian.run(self._runtime))

    async def drain(self, seconds: float) -> None:
        """Lets running work finish, and hands back what does not."""
        self._draining = True
        if self._running:
            _, unfinished = await asyncio.wait(self._running.values(), timeout=seconds)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
        with contextlib.suppress(StoreError):
            await leases.release_all(self._runtime.database, self._runtime.replica, time.time())

    async def _claim(self) -> None:
        runtime = self._runtime
        while not self._draining:
            runtime.wake.clear()
            running, wait = Counter(queue for queue, _ in self._running), POLL_SECONDS
            room = {queue: MAX_RUNNING - running[queue] for queue in leases.TABLES}
            try:
                claims, due = await leases.claim(runtime.database, runtime.replica, runtime.clusters, time.time(), room)
                for claim in claims:
                    self.start(claim)
                wait = min(wait, max(due - time.time(), 0.02)) if due else wait
            except StoreError as error:
                self._fault("database", error)
                wait = 2
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await runtime.wake.wait()

    async def _renew(self) -> None:
        runtime = self._runtime
        while True:
            await asyncio.sleep(leases.LEASE_SECONDS / 5)
            held, now = dict(self._leases), time.time()
            with contextlib.suppress(StoreError):
                for key in await leases.renew(runtime.database, runtime.replica, held.keys(), now) if held else ():
                    if self._leases.get(key) is held[key] and not held[key].expired():
                        held[key].reschedule(_deadline(now + leases.LEASE_SECONDS))

    async def _purge(self) -> None:
        while True:
            before = time.time() - self._runtime.config.slack.retention_days * 86400
            with contextlib.suppress(StoreError):
                await retention.purge(self._runtime.database, before)
            await asyncio.sleep(PURGE_SECONDS)

    async def _handle(self, claim: Claim) -> None:
        key = (claim.queue, claim.id)
        try:
            await self._while_leased(claim)
        except ChatUnavailableError as error:
            await self._retry(claim, "slack", error, error.retry_after or 5)
        except PagerDutyError as error:
            await self._retry(claim, "pagerduty", error, min(max((time.time() - claim.created_at) / 2, 0.5), 10))
        except StoreError as error:
            await self._retry(claim, "database", error, 2)
        except Exception as error:
            await self._retry(claim, "bug", error, 60)
        finally:
            del self._running[key]
            if claim.queue != "questions":
                self._runtime.wake.set()  # it may have made rows due, its own among them
            if again := self._next.pop(key, None):
                self.start(again)

    async def _while_leased(self, claim: Claim) -> None:
        key = (claim.queue, claim.id)
        self._leases[key] = lease = asyncio.timeout_at(_deadline(claim.until))
        try:
            async with lease:
                await _HANDLERS[claim.queue](self._runtime, claim)
        except TimeoutError:
            if lease.expired():
                raise StoreError("a lease could not be renewed") from None
            raise
        finally:
            del self._leases[key]

    async def _retry(self, claim: Claim, source: str, error: Exception, seconds: float) -> None:
        self._fault(source, error)
        with contextlib.suppress(StoreError):
            await leases.release(self._runtime.database, self._runtime.replica, claim, time.time() + seconds)
        self._next.pop((claim.queue, claim.id), None)  # a newer lease may have been given back with it

    def _fault(self, source: str, error: Exception) -> None:
        self._runtime.metrics.faults.labels(source).inc()
        log.warning("will try again after a %s fault: %s", source, error, exc_info=error if source == "bug" else None)


def _deadline(lease_end: float) -> float:
    """On the event loop's clock."""
    return asyncio.get_running_loop().time() + lease_end - time.time() - MARGIN_SECONDS
