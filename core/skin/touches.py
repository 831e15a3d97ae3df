"""The touches of the hands as ranges of frames, which a user can read and correct."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import PosewrightError, listing
from ..math.time_filter import runs
from ..rig.body.model import SIDES
from .cues import NOTHING, TOUCHED, SkinCues


@dataclass(frozen=True)
class Touch:
    """The "L" or "R" hand is on a part of the body from frame `start` to `end`, both included.

    The part is "trunk", "head", "thigh.L", "thigh.R", "shin.L" or "shin.R", or else "upper_arm",
    "forearm" or "hand" for that of the other side.
    """

    side: str
    part: str
    start: int
    end: int


def to_touches(cues: SkinCues, start: int) -> list[Touch]:
    """List the touches in order, for a clip that begins on frame `start`."""
    found = [
        Touch(side, TOUCHED[column], start + int(first), start + int(after) - 1)
        for side, touching in zip(SIDES, cues.touching.T, strict=True)
        for column in np.unique(touching[touching != NOTHING])
        for first, after in runs(touching == column)
    ]
    return sorted(found, key=lambda touch: touch.start)


def check_touch(touch: Touch) -> None:
    """Refuse a touch with an unknown side or part, or one that ends before it starts."""
    for what, value, known in (("side", touch.side, SIDES), ("part", touch.part, TOUCHED)):
        if value not in known:
            raise PosewrightError(
                f"A touch's {what} is {value!r}; use one of {listing(known, len(known))}."
            )
    if touch.end < touch.start:
        raise PosewrightError(
            f"The touch at frame {touch.start} ends before it starts. Move its end later."
        )


def with_touches(cues: SkinCues, touches: Sequence[Touch], start: int) -> SkinCues:
    """Put the user's touches in place of the detected ones. A later one overrides an earlier."""
    touching = np.full(cues.touching.shape, NOTHING)
    for touch in touches:
        check_touch(touch)
        frames = np.s_[max(touch.start - start, 0) : max(touch.end - start + 1, 0)]
        touching[frames, SIDES.index(touch.side)] = TOUCHED.index(touch.part)
    return replace(cues, touching=touching)


def with_touch(touches: Sequence[Touch], added: Touch) -> list[Touch]:
    """Add a touch, and cut its frames out of the others of that hand."""
    found = [each for each in touches if each.side != added.side]
    for each in (each for each in touches if each.side == added.side):
        before = replace(each, end=min(each.end, added.start - 1))
        after = replace(each, start=max(each.start, added.end + 1))
        found += [piece for piece in (before, after) if piece.start <= piece.end]
    return [*found, added]
