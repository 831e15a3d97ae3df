"""A source that is followed. It is measured on its whole clip, just as for a bake."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..analysis.contacts import adrift
from ..anim.clip import Clip
from ..anim.skeleton import Skeleton, carried_head
from ..math import quat, vec
from ..math.vec import Array
from ..retarget.source import Source
from ..steps.foot_ik import ADRIFT_EASE

# Blender poses in single precision. A pose that is nearer than this to the recording is the same.
SAME_ROTATION = 5e-5  # radians
SAME_POSITION = 2e-5  # leg lengths
SINGLE_PRECISION = 1e-6  # of a coordinate, after a chain of bones

UNTOUCHED = 1e-3  # leg lengths; a calibration pose that is further off has been posed by hand


@dataclass(frozen=True, eq=False)
class FollowSource:
    """A source's motion as it was read, and what the retargeter learnt from it."""

    recorded: Clip  # its rest pose, if it has no motion
    analysed: Source

    def at(self, frame: float) -> tuple[Array, Array]:
        """Return the recorded world rotations, (B, 4), and positions, (B, 3), holding each end."""
        clip = self.recorded
        at = min(max(frame - clip.start, 0), len(clip) - 1)
        a, b, part = int(at), int(np.ceil(at)), at % 1
        positions = clip.positions[a] + part * (clip.positions[b] - clip.positions[a])
        rotations = clip.rotations[a]
        if part:
            rotations = quat.slerp(rotations, clip.rotations[b], part)
        return rotations, positions

    def stand_in(self, frame: float, positions: Array) -> float | None:
        """Return the frame to show in place of a calibration pose that was not posed by hand."""
        first = self.recorded.start + self.analysed.held
        if not self.analysed.held or frame >= first:
            return None
        size = UNTOUCHED * self.analysed.body.leg_length()
        untouched = vec.norm(positions - self.at(frame)[1]).max() < size
        return first if untouched or frame % 1 else None

    def shown_on(self, frames: Array) -> Clip:
        """Return the poses to follow on these whole frames, if the source plays as recorded."""
        clip = self.recorded
        return clip.take(np.clip(frames - clip.start, self.analysed.held, len(clip) - 1))

    def is_as_recorded(self, frame: int, rotations: Array, positions: Array) -> bool:
        """Tell whether a pose, (B, 4) and (B, 3) in world space, is the one recorded there."""
        recorded_rotations, recorded_positions = self.at(frame)
        allowed = SAME_POSITION * self.analysed.body.leg_length()
        allowed += SINGLE_PRECISION * np.abs(recorded_positions).max()
        return bool(
            np.abs(positions - recorded_positions).max() < allowed
            and quat.difference(rotations, recorded_rotations).max() < SAME_ROTATION
        )

    def feet_on(self, frame: int, legs: Sequence[str]) -> tuple[Array, Array, float, bool]:
        """Return the recorded contacts of these legs, holding each end.

        They are whether each foot is down and whether it is raised, both (L,), how firmly feet are
        to be held, and whether the recording has moved on since the frame before.
        """
        at, (feet, weights) = frame - self.recorded.start, self._feet
        row = min(max(at, 0), len(weights) - 1)
        down, raised = np.array([feet[leg][:, row] for leg in legs]).T
        return down, raised, float(weights[row]), 0 < at < len(weights)

    @cached_property
    def _feet(self) -> tuple[dict[str, Array], Array]:
        time_filter, contacts = self.analysed.time_filter, self.analysed.foot_contacts
        feet = {
            c.leg: np.array([c.frames(time_filter), c.raised | time_filter.previous(c.raised)])
            for c in contacts
        }
        return feet, 1 - time_filter.eased(adrift(contacts, time_filter), ADRIFT_EASE)

    def hover(self, frames: Array | float) -> Array:
        """Return how far the source is lowered to the floor on these frames."""
        if (gap := self.analysed.hover) is None:
            return np.zeros_like(frames, float)
        return np.asarray(np.interp(frames - self.recorded.start, np.arange(len(gap)), gap))


def whole_clip(clip: Clip, skeleton: Skeleton) -> Clip:
    """Extend a clip to all the bones of `skeleton`. Those that it lacks follow their parents."""
    count = len(clip)
    rotations, positions = vec.empty(count, len(skeleton), 4), vec.empty(count, len(skeleton), 3)
    whole = replace(clip, skeleton=skeleton, rotations=rotations, positions=positions)
    known = {name: bone for bone, name in enumerate(clip.skeleton.names)}
    for bone in skeleton.order:
        if (own := known.get(skeleton.names[bone])) is not None:
            rotations[:, bone], positions[:, bone] = clip.rotations[:, own], clip.positions[:, own]
        else:
            rotations[:, bone] = whole.parent_rotation(bone)
            positions[:, bone] = carried_head(skeleton, rotations, positions, bone)
    return whole
