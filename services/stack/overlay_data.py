"""Take from a result the little that the overlays draw."""

import numpy as np

from ...core.ik.foot_goals import feet_of
from ...core.ik.motion import Motion
from ...core.math.vec import FLAT, UP
from ...properties.stack_json import Trace


def trace_motion(motion: Motion, source_start: int) -> Trace:
    """Trace the body's path and the feet. `source_start` is the source's first frame."""
    time_filter, clip, size = motion.time_filter, motion.clip, motion.body.leg_length()
    feet = [
        foot.point((sole.heel + sole.ball) / 2 * FLAT - sole.depth * UP)
        for sole, foot in zip(motion.soles, feet_of(motion), strict=True)
    ]
    lowest = np.min([foot[:, 2] for foot in feet], axis=0)
    path = motion.body.centre(clip) * FLAT + lowest[:, None] * UP
    path = time_filter.trend(path, 0.2)
    velocity = (time_filter.diff(path) - motion.ground_velocity / time_filter.fps) * clip.fps
    return Trace(
        start=clip.start,
        legs=[leg.name for leg in motion.body.legs],
        size=size,
        source_frames=source_start + motion.source_frames,
        path=path,
        velocity=velocity,
        feet=np.stack(feet, axis=1),
        planted=np.stack([each.planted for each in motion.foot_contacts], axis=1),
    )
