"""The part of Body Contact that needs no other frame, for Follow.

Arms leave the body, and the hips rise and the joints bend to leave the floor. Nothing is drawn to
the floor or to a touch, as only a whole clip shows those.
"""

from dataclasses import replace

import numpy as np

from ...ik.curves import SeparatePoses
from ...ik.linkage import Joint, joints_of
from ...ik.motion import Motion
from ...math.vec import UP, Array
from ...rig.body.model import Body
from ...skin.floor import Floor
from ...skin.overlap import overlap_tests
from ...skin.posed import BoundShape
from ...skin.shape import BodyShape
from .apart import Apart
from .fit import Stage, fit
from .poses import Poses
from .resting import Resting
from .settings import BodyContactSettings

# Fewer and softer rounds than a bake's, so that no pose pops.
FLOOR_STRENGTHS, ARM_STRENGTHS = (0.005, 0.02, 0.06), (0.002, 0.002, 0.003)
# Times stiffer that an arm is in every way but out to the side. With no frames to tie it, a hand
# would be held back by a thigh that it swings past, and then jump ahead of it.
SIDEWAYS = 6.0
PADDING = 0.06  # body sizes round the body, in which an arm starts to give way, for the same reason


class LiveBodyContact:
    """Prepared for the poses of one `body`, which has some of the shape's bones."""

    def __init__(self, shape: BodyShape, body: Body, settings: BodyContactSettings) -> None:
        self._bound, self._settings = BoundShape(shape, body.skeleton), settings
        self._arms = overlap_tests(shape).get("arm") if settings.body_apart else None

    def corrected(self, motion: Motion, floor: Array) -> Motion:
        """Correct each pose of a solved motion, over a `floor` of one height or one for each."""
        settings, clip, rows = self._settings, motion.clip, np.arange(len(motion.clip))
        lowered = replace(clip, positions=clip.positions - floor[:, None, None] * UP)
        joints = joints_of(motion.body, motion.resting)
        stiffness = np.concatenate([_stiffness(joint, motion.body) for joint in joints])
        poses = Poses(replace(motion, clip=lowered), rows, self._bound, joints)
        curve, floors = SeparatePoses(len(rows), stiffness), []
        if settings.body_on_floor:
            floors = [Resting(poses, Floor(0.0, poses.size), None)]
            fit(poses, [Stage(("trunk", "arm", "leg"), floors)], curve, FLOOR_STRENGTHS)
        if self._arms:
            arms = Stage(("arm",), [Apart(poses, self._arms, None, PADDING)], floors)
            fit(poses, [arms], curve, ARM_STRENGTHS)
        correction = curve.values * settings.body_influence
        # Every joint counts as driven, so that a follower has the same channels on each frame.
        driven = motion.driven | {joint.bone for joint in joints}
        return replace(motion, clip=clip.reposed(*poses.linkage.changes(correction)), driven=driven)


def _stiffness(joint: Joint, body: Body) -> Array:
    is_shoulder = any(arm.upper == joint.bone for arm in body.arms)
    times = (SIDEWAYS, 1.0, 1.0) if is_shoulder else SIDEWAYS if joint.kind == "arm" else 1.0
    found: Array = np.multiply(joint.stiffness, times)
    return found
