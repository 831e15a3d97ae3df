"""Which nodes of the library may play on each beat of a shot."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import PosewrightError
from ..math.vec import Array
from .course import ClipRange
from .fit import MIRROR_COST, ODD_COST
from .library import Library


@dataclass(frozen=True, eq=False)
class Choice:
    """The nodes that may play. Arrays have a row for each node of the library."""

    library: Library
    allowed: Array
    asked_for: bool = False  # so it does not matter how odd they are

    @cached_property
    def ticks_left(self) -> Array:
        return self.library.ticks_left(self.allowed)

    @cached_property
    def entries(self) -> Array:
        return self.library.entries(self.allowed)

    @cached_property
    def costs(self) -> Array:
        """What a beat on each node costs."""
        odd: Array = self.library.oddness * (not self.asked_for)
        costs: Array = ODD_COST * odd * (1 + 2 * odd + 4 * odd**2)
        costs += MIRROR_COST * (self.library.track % 2)
        return costs


def choice_for(
    library: Library,
    ranges: tuple[ClipRange, ...],
    running: bool | None = None,
    backwards: bool = False,
) -> Choice:
    """Return the nodes that these ranges leave. On stairs, `running` picks the gait.

    A walk in reverse plays only in a shot that goes `backwards` somewhere.
    """

    def nodes(each: ClipRange) -> Array:
        if each.clip in library.tags:
            return library.tags[each.clip]
        return library.nodes_of(library.require_named(each.clip, "clip or tag")) & library.usable

    forced = [nodes(each) for each in ranges if not each.forbid]
    allowed = (
        np.any(forced, axis=0) if forced else library.untagged & (backwards | ~library.reversed)
    )
    for each in (each for each in ranges if each.forbid):
        allowed = allowed & ~nodes(each)
    if not allowed.any():
        where = f" from frame {max(each.start for each in ranges)}" if ranges else ""
        raise PosewrightError(
            f"No clip of the library may play{where}, as all are excluded, forbidden or tagged. "
            "Remove a label or a range."
        )
    steps, suits = library.stepping > 0.5, library.running == running
    if running is not None and (allowed & steps & suits).any():
        allowed = allowed & (suits | ~steps)
    return Choice(library, allowed, bool(forced))
