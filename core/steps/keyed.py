"""Settings that change over time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..math.vec import Array
from ..settings import specs

Keys: TypeAlias = Mapping[str, Callable[[Array], Array]]  # by setting: its values on any frames


@dataclass(frozen=True)
class Keyed:
    keys: Keys
    start: int  # the result's first frame

    def values(self, settings: Any, name: str, count: int) -> Array:
        """The setting on each of the result's first frames."""
        if name not in self.keys:
            return np.full(count, float(getattr(settings, name)))
        spec, frames = specs(settings)[name], self.start + np.arange(count, dtype=float)
        return np.clip(np.broadcast_to(self.keys[name](frames), count), spec.low, spec.high)
