"""Ease the cues of a motion in and out, so that nothing that they ask for starts with a jolt."""

from dataclasses import dataclass

import numpy as np

from ...ik.foot_goals import CONTACT_EASE
from ...ik.motion import Motion
from ...math.vec import Array
from ...rig.body.model import SIDES
from ...skin.cues import TOUCHED, SkinCues
from .resting import how_far_down
from .settings import BodyContactSettings

TOUCH_EASE, FLAT_EASE = 0.12, 0.07  # seconds of blur as a hand comes and goes


@dataclass(frozen=True, eq=False)
class Weights:
    """How much each thing counts on each of F frames, from 0 to 1."""

    loads: Array  # (F, legs)
    planted: Array  # (F, 2) these three by hand
    flat: Array
    touches: Array  # (F, 2, T)
    # (F,) how far planted feet keep their height. With no Foot IK, a lying body's may be too low.
    foot_heights: Array

    @classmethod
    def of(cls, motion: Motion, cues: SkinCues, settings: BodyContactSettings) -> "Weights":
        time_filter, body = motion.time_filter, motion.body
        down = np.column_stack([each.frames(time_filter) for each in motion.foot_contacts])
        arms = [body.limbs.get(f"arm.{side}") for side in SIDES]
        moves = np.array([arm is not None and arm.upper not in motion.resting for arm in arms])
        on_floor = moves & settings.body_on_floor
        masks = cues.touching[..., None] == np.arange(len(TOUCHED))
        masks &= moves[:, None] & settings.body_touches
        touches, used = np.zeros(masks.shape), masks.any(axis=0)
        if used.any():
            touches[:, used] = time_filter.eased(masks[:, used], TOUCH_EASE)
            touches *= masks | ~masks.any(axis=2, keepdims=True)
        return cls(
            time_filter.eased(down, CONTACT_EASE),
            time_filter.eased((cues.planted > 0.5) & on_floor, FLAT_EASE),
            time_filter.eased((cues.flat > 0.5) & on_floor, FLAT_EASE),
            touches,
            1 - how_far_down(cues) * (not any(goal.support for goal in motion.goals)),
        )
