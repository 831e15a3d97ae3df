"""Keep a user's corrections of the foot contacts with their clips when a sequence is edited."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..analysis.contacts import Contact
from ..math.time_filter import runs
from ..math.vec import Array


@dataclass(frozen=True)
class Stretch:
    """Frames `start` to `end` of a sequence, on which a clip's first frame would fall on `zero`."""

    start: int
    end: int
    zero: int


def moved_corrections(
    corrected: Sequence[Contact],
    old: tuple[Mapping[Hashable, Stretch], Sequence[Contact]],
    new: tuple[Mapping[Hashable, Stretch], Sequence[Contact]],
) -> list[Contact]:
    """Correct the contacts of the `new` sequence as those of the `old` one were `corrected`.

    Each is its stretches and its detected contacts. A correction follows the stretch with its key.
    """
    (before, detected), (after, fresh) = old, new
    first, last = min(s.start for s in after.values()), max(s.end for s in after.values())
    found = []
    for leg in dict.fromkeys(each.leg for each in (*fresh, *corrected)):
        planted = _planted(fresh, leg, np.arange(first, last))
        for key in before.keys() & after.keys():
            shift = after[key].zero - before[key].zero
            frames = np.arange(before[key].start, before[key].end)
            frames = frames[
                (frames + shift >= after[key].start) & (frames + shift < after[key].end)
            ]
            wanted = _planted(corrected, leg, frames)
            edited = wanted != _planted(detected, leg, frames)
            planted[frames[edited] + shift - first] = wanted[edited]
        found += [Contact(leg, first + int(a), first + int(b)) for a, b in runs(planted)]
    return found


def _planted(contacts: Sequence[Contact], leg: str, frames: Array) -> Array:
    """Tell on which of these frames the foot stays planted until the next."""
    spans = np.array([(c.start, c.end) for c in contacts if c.leg == leg], int).reshape(-1, 2)
    planted: Array = np.any((frames >= spans[:, :1]) & (frames < spans[:, 1:]), axis=0)
    return planted
