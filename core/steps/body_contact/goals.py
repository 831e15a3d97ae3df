"""Set the goals by which the solver keeps what Body Contact has placed, whatever pins do."""

import numpy as np

from ...ik.foot_goals import feet_of, with_foot
from ...ik.goal import Goal
from ...ik.motion import Motion
from ...math import vec
from ...math.vec import Array
from ...rig.body.model import SIDES
from ...settings import FootSettings
from ...skin.cues import touched_part
from ...skin.shape import BodyShape
from ..context import StepContext
from .planted import ground_drift, still_spots
from .resting import RESTS
from .weights import TOUCH_EASE, Weights

# Body sizes that the solver may move a palm, or the foot of a knee that rests, to hold it still.
# Any more would undo the correction.
MOST_SLIP, MOST_KNEELING_SLIP = 0.03, 0.02
HELD = 1e4  # how much more a planted palm's spot counts than a free one's


def with_feet_held(
    corrected: Motion, before: Motion, weights: Weights, size: float, context: StepContext
) -> Motion:
    """Set a goal on each foot: where it was while it is planted, and else where it has gone.

    Under a knee that rests, the foot gives way, as bringing it back would sink the knee.
    """
    drop, cues = context.settings(FootSettings).pelvis_drop * before.body.leg_length(), before.cues
    assert cues is not None
    for index, (free, planted) in enumerate(zip(feet_of(corrected), feet_of(before), strict=True)):
        if (leg := before.soles[index].leg).upper in before.resting:
            continue
        if (free.ankle == planted.ankle).all():
            continue
        risen = (free.ankle - planted.ankle) * vec.UP
        planted = planted.moved(risen * (1 - weights.foot_heights[:, None]))
        up = vec.smoothstep(cues.heights[:, cues.supports.index(f"knee{leg.suffix}")], *RESTS)
        strayed = np.maximum(vec.norm(planted.ankle - free.ankle), vec.TINY)
        share = up + (1 - up) * vec.soft_limit(strayed, MOST_KNEELING_SLIP * size) / strayed
        corrected = with_foot(
            corrected, index, free.blended(planted, share * weights.loads[:, index]), drop
        )
    return corrected


def with_hands_held(motion: Motion, shape: BodyShape, weights: Weights, influence: Array) -> Motion:
    """Set goals that keep planted palms still, and touching ones on what they touch."""
    clip, time_filter, names = motion.clip, motion.time_filter, shape.body.skeleton.names
    drift = ground_drift(motion.ground_velocity, len(clip), time_filter.fps)
    for arm in motion.body.arms:
        hand, bone, palm = SIDES.index(arm.side), arm.bones[-1], motion.palm(arm)
        offset, planted = motion.palm_offset(arm), weights.planted[:, hand]
        for column in np.flatnonzero(weights.touches[:, hand].any(axis=0)).tolist():
            for mount in shape.mounts_of(touched_part(column, arm.side))[:1]:
                carrier = clip.skeleton.index(names[shape.mounts.bones[mount]])
                goal = Goal(bone, weights.touches[:, hand, column] * influence, palm, offset=offset)
                motion = motion.with_goals(goal.attached_to(carrier, clip))
        if planted.any():
            slip = still_spots(palm, planted == 1, drift) - palm
            slip = vec.unit(slip) * vec.soft_limit(vec.norm(slip), MOST_SLIP * shape.size)[:, None]
            pull, ease = np.where(planted == 1, HELD, 1.0), np.full(len(clip), TOUCH_EASE**2)
            spots = palm + time_filter.least_squares(0 * slip, ease, slip, pull)
            weight = time_filter.eased(planted == 1, TOUCH_EASE) * influence
            motion = motion.with_goals(Goal(bone, weight, spots, offset=offset))
    return motion
