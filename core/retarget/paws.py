"""Put an animal's paws where its source's are, however many segments their legs have."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..anim.clip import Clip
from ..ik.motion import Motion
from ..math import quat
from ..math.vec import FLAT, UP, Array
from ..rig.body.model import Body, Limb
from ..rig.sole import find_soles, standing_height
from ..rig.stance import ball_path
from .character import Character
from .source import SourceMetrics

SOFT_REACH = 0.01


class Paws:
    """Both bodies stand at rest, so each paw's place is measured from where it then is."""

    def __init__(self, source: Body, character: Character) -> None:
        self._source, self._target = source, character.body
        soles = find_soles(source, quat.identity(len(source.skeleton)))
        self._floors = (
            standing_height(source, soles),
            standing_height(character.body, character.soles),
        )

    def height(self, theirs: Array, floor: Array, scale: Array) -> Array:
        """Of the body's centre, given the source's above its floor."""
        rests = [body.centre(body.rest)[0, 2] for body in (self._source, self._target)]
        was, ours = np.subtract(rests, self._floors)
        return floor + ours + (theirs - was) * scale

    def place(
        self,
        motion: Motion,
        clip: Clip,
        metrics: SourceMetrics,
        floor: Array,
        travel: Array,
        ik: Mapping[str, float],
    ) -> Motion:
        body, source = motion.body, self._source
        rotations: dict[int, Array] = {}
        scale = (body.leg_length() / metrics.leg)[:, None]
        heading = quat.yaw(source.heading(clip))
        for leg in (leg for leg in body.legs if ik.get(leg.name) and leg.name in source.limbs):
            theirs = source.limbs[leg.name]
            was, ours = (
                _stance(source, theirs, self._floors[0]),
                _stance(body, leg, self._floors[1]),
            )
            tip = ball_path(theirs, clip)
            # A planted paw goes back under the body just as fast as that travels.
            step = (tip - source.centre(clip) - quat.rotate(heading, was)) * FLAT
            goal = body.centre(motion.clip) + quat.rotate(heading, ours)
            goal = (goal + step * np.where(travel[:, None] > 0, travel[:, None], scale)) * FLAT
            lift = (tip[:, 2] - metrics.floor - was[2]) * scale[:, 0]
            goal = goal + np.outer(floor + ours[2] + lift, UP)
            hip, _, ankle = leg.joints(motion.clip)
            reach = ankle + ik[leg.name] * (goal - ball_path(leg, motion.clip)) - hip
            rotations |= motion.reaching(leg, reach, SOFT_REACH)
        return replace(motion, clip=motion.clip.reposed(rotations)) if rotations else motion


def _stance(body: Body, leg: Limb, floor: float) -> Array:
    """Where the leg ends at rest, from the ground under the body's centre, facing -Y."""
    under = body.centre(body.rest)[0] * FLAT + floor * UP
    return quat.unrotate(quat.yaw(body.heading(body.rest)[0]), ball_path(leg, body.rest)[0] - under)
