"""One record for all the pods that have it in common, kept for exactly as long as one of them uses it.

A cache of fixed size would fill with the records of pods that are gone, and on a large cluster drop those in use.
"""

from collections.abc import Callable
from hashlib import blake2b
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


def while_in_use(decode: Callable[[bytes], T]) -> Callable[[bytes], T]:
    """Equal bytes give the same record, which must allow weak references or be None."""
    records: WeakValueDictionary[bytes, T] = WeakValueDictionary()

    def shared(encoded: bytes) -> T:
        key = blake2b(encoded, digest_size=16).digest()  # a spec's JSON is larger than its record
        found = records.get(key)
        if found is None:
            found = decode(encoded)
            if found is not None:
                records[key] = found
        return found

    return shared
