"""Keep the last few results of slow work, by a fingerprint of all that went into them."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
_all: list["Cache"] = []


class Cache(Generic[T]):
    def __init__(self, most: int, lasting: bool = False) -> None:
        """`clear_caches` leaves a `lasting` one alone."""
        self._most = most
        self._kept: dict[str, T] = {}
        if not lasting:
            _all.append(self)

    def get(self, fingerprint: object, make: Callable[[], T]) -> T:
        key = str(fingerprint)
        self._kept[key] = self._kept.pop(key) if key in self._kept else make()
        for old in list(self._kept)[: -self._most]:
            del self._kept[old]
        return self._kept[key]

    def forget(self) -> None:
        self._kept.clear()


def clear_caches() -> None:
    for cache in _all:
        cache.forget()
