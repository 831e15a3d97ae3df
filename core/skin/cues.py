"""What the source's skin does, in terms that suit any body: what rests and what touches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..anim.clip import mix
from ..math.vec import Array
from ..rig.body.model import other_side

# What a hand can touch. An arm or a hand is always the other one.
TOUCHED = (
    "trunk",
    "head",
    "thigh.L",
    "thigh.R",
    "shin.L",
    "shin.R",
    "upper_arm",
    "forearm",
    "hand",
)
NOTHING = -1
FAR = 0.3  # body sizes; a part that is further from the floor or a hand has no bearing on it


def touched_part(column: int, side: str) -> str:
    """Return the part of the shape that the hand of one side means by a column of TOUCHED."""
    name = TOUCHED[column]
    return other_side(f"{name}.{side}") if name in ("upper_arm", "forearm", "hand") else name


@dataclass(frozen=True, eq=False)
class SkinCues:
    """Arrays have F frames, two hands from left to right, and T parts of TOUCHED.

    Lengths are in body sizes.
    """

    supports: tuple[str, ...]  # S names, such as "seat" or "knee.L"
    heights: Array  # (F, S) of each above the floor
    planted: Array  # (F, 2) 1 while the hand stays put on the floor
    flat: Array  # (F, 2) 1 while it bears weight on its palm
    gaps: Array  # (F, 2, T) from the hand to each part
    places: Array  # (F, 2, T, 3) on the part, where the hand is nearest
    anchors: Array  # (F, 2, T, 3) and on the hand
    touching: Array  # (F, 2) a column of TOUCHED, or NOTHING

    def mixed(self, frames: Array, weights: Array) -> "SkinCues":
        """Retime the cues as `Clip.mixed` does a clip. Touches are those of each first frame."""
        mixed = self.mapped(lambda values: mix(values, frames, weights))
        return replace(mixed, touching=self.touching[frames[:, 0]])

    def take(self, frames: Array) -> "SkinCues":
        """Keep these frames."""
        return replace(self.mapped(lambda values: values[frames]), touching=self.touching[frames])

    def off_floor(self, frames: Array) -> "SkinCues":
        """Have nothing near the floor on the frames of an (F,) mask."""
        on = ~frames[:, None]
        heights = np.where(on, self.heights, FAR)
        return replace(self, heights=heights, planted=self.planted * on, flat=self.flat * on)

    def mapped(self, function: Callable[[Array], Array]) -> "SkinCues":
        """Apply a function to each array that can be blended."""
        arrays: dict[str, Any] = {name: function(getattr(self, name)) for name in _BLENDED}
        return replace(self, **arrays)

    def mirrored(self) -> "SkinCues":
        """Swap left and right."""
        supports = [self.supports.index(other_side(name)) for name in self.supports]
        parts = np.array([TOUCHED.index(other_side(name)) for name in TOUCHED])
        flip = np.array([-1, 1, 1])
        return SkinCues(
            supports=self.supports,
            heights=self.heights[:, supports],
            planted=self.planted[:, ::-1],
            flat=self.flat[:, ::-1],
            gaps=self.gaps[:, ::-1, parts],
            places=self.places[:, ::-1, parts] * flip,
            anchors=self.anchors[:, ::-1, parts] * flip,
            touching=np.append(parts, NOTHING)[self.touching[:, ::-1]],
        )


_BLENDED = ("heights", "planted", "flat", "gaps", "places", "anchors")


def joined_cues(clips: Sequence[SkinCues]) -> SkinCues:
    """Lay the cues of clips for one character end to end."""
    names = (*_BLENDED, "touching")
    arrays = {name: np.concatenate([getattr(each, name) for each in clips]) for name in names}
    return SkinCues(clips[0].supports, **arrays)
