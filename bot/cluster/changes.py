"""Tells subscribers which of a cluster's objects have changed, so that none of them has to poll."""

import asyncio
import re
from collections.abc import Callable

import msgspec

from bot.cluster.decode import Record
from bot.model.objects import Resource, time_of

Key = tuple[str, str, str]  # kind, namespace, name
Callback = Callable[[frozenset[Key]], None]
WHOLE_CLUSTER: Key = ("Cluster", "", "")  # anything may have changed
BATCH_SECONDS = 0.1
_TIMESTAMP = re.compile(rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(?: \+\d{4} \w+ m=\+[\d.]+)?")


class Changes:
    def __init__(self) -> None:
        self.subscribers: dict[object, Callback] = {}
        self._batch: set[Key] = set()

    def subscribe(self, callback: Callback) -> Callable[[], None]:
        """Returns the function that ends the subscription."""
        ticket = object()
        self.subscribers[ticket] = callback

        def unsubscribe() -> None:
            self.subscribers.pop(ticket, None)

        return unsubscribe

    def announce(self, key: Key) -> None:
        if not self.subscribers:
            return
        if not self._batch:
            asyncio.get_running_loop().call_later(BATCH_SECONDS, self._flush)
        self._batch.add(key)

    def compare(self, key: Key, old: Record | None, new: Record | None) -> None:
        if self.subscribers and old != new and not _is_heartbeat(old, new):
            self.announce(key)

    def _flush(self) -> None:
        batch, self._batch = frozenset(self._batch), set()
        for ticket in self.subscribers:  # each in a turn of its own, so that one that fails stops no other
            asyncio.get_running_loop().call_soon(self._tell, ticket, batch)

    def _tell(self, ticket: object, batch: frozenset[Key]) -> None:
        if callback := self.subscribers.get(ticket):
            callback(batch)


def _is_heartbeat(old: Record | None, new: Record | None) -> bool:
    """Whether only timestamps have moved. A lease that is renewed after it had lapsed is news."""
    if not isinstance(old, Resource) or not isinstance(new, Resource):
        return False
    if old.kind == "Lease":
        silence = (time_of(new.spec.get("renewTime")) or 0) - (time_of(old.spec.get("renewTime")) or 0)
        if silence > old.spec.get("leaseDurationSeconds", 0):
            return False
    return _timeless(old) == _timeless(new)


def _timeless(resource: Resource) -> bytes:
    return _TIMESTAMP.sub(b"", msgspec.json.encode(resource))
