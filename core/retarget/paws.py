"""Set goals that put an animal's paws where its source's are, however their legs are jointed."""

from collections.abc import Mapping

import numpy as np

from ..anim.clip import Clip
from ..ik.goal import Goal
from ..ik.motion import Motion
from ..math import quat
from ..math.vec import FLAT, UP, Array
from ..rig.body.model import Body, Limb
from ..rig.stance import ball_path
from .carriage import Carriage
from .source import SourceMetrics


class PawGoals:
    """Prepared for two bodies that stand at rest, on floors at the heights `rest_floors`.

    Each paw's place is measured from where it then is.
    """

    def __init__(self, source: Body, target: Body, rest_floors: tuple[float, float]) -> None:
        self._source, self._carriage = source, Carriage(source, target, rest_floors[1])
        self._stances = {
            leg.name: (
                _stance(source, source.limbs[leg.name], rest_floors[0]),
                _stance(target, leg, rest_floors[1]),
            )
            for leg in target.legs
            if leg.name in source.limbs
        }

    def added_to(
        self,
        motion: Motion,
        clip: Clip,
        metrics: SourceMetrics,
        floor: Array,
        travel: Array,
        ik_weights: Mapping[str, float],
    ) -> Motion:
        """Return `motion`, which has the angles of the source's `clip`, with a goal for each paw.

        `floor` is the character's, and `travel` its units of travel for each of the source's: both
        (1,) or (N,). The weights are those of the chains that run.
        """
        motion = self._carriage.applied_to(motion, clip, metrics, floor, ik_weights)
        body, source = motion.body, self._source
        scale = body.leg_length() / metrics.leg
        # A planted paw goes back under the body just as fast as that travels.
        stride = np.where(travel > 0, travel, scale)[:, None]
        heading = quat.yaw(source.heading(clip))
        for name, (source_stance, stance) in self._stances.items():
            if not (weight := ik_weights.get(name)):
                continue
            leg, source_paw = body.limbs[name], ball_path(source.limbs[name], clip)
            step = source_paw - source.centre(clip) - quat.rotate(heading, source_stance)
            place = body.centre(motion.clip) + quat.rotate(heading, stance) + step * stride
            lift = (source_paw[:, 2] - metrics.floor - source_stance[2]) * scale
            paw = place * FLAT + np.outer(floor + stance[2] + lift, UP)
            ankle = leg.joints(motion.clip)[2] + paw - ball_path(leg, motion.clip)
            goal = Goal(leg.bones[-1], np.full(len(clip), weight), ankle)
            # It goes along with the hips, as the rest of the pose does when a step moves those.
            motion = motion.with_goals(goal.attached_to(body.hips, motion.clip))
        return motion


def _stance(body: Body, leg: Limb, floor: float) -> Array:
    """Return where the leg ends at rest, (3,), from the ground under the body, facing -Y."""
    under = body.centre(body.rest)[0] * FLAT + floor * UP
    return quat.unrotate(quat.yaw(body.heading(body.rest)[0]), ball_path(leg, body.rest)[0] - under)
