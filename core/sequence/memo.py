"""Keep the work of joining a sequence, most of which the next edit leaves as it is."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """Remembers the results of calls. It holds only those of this run and the one before."""

    def __init__(self) -> None:
        self._last: dict[Hashable, Any] = {}
        self._now: dict[Hashable, Any] = {}

    def __call__(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """Call a function that depends on its arguments alone, unless its result is known."""
        key = function, arguments
        if key not in self._now:
            self._now[key] = self._last.pop(key) if key in self._last else function(*arguments)
        result: T = self._now[key]
        return result

    def end_run(self) -> None:
        """Forget whatever has not been asked for since the last run ended."""
        self._last, self._now = self._now, {}
