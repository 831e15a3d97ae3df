"""The part of Body Contact that needs no other frame, for Follow.

Arms leave the body, and the hips rise and the joints bend to leave the floor. Nothing is drawn to
the floor or to a touch, as only a whole clip shows those.
"""

from dataclasses import replace

import numpy as np

from ...ik.curves import SeparatePoses
from ...ik.linkage import joints_of
from ...ik.motion import Motion
from ...math.vec import UP, Array
from ...rig.body.model import Body
from ...skin.floor import Floor
from ...skin.overlap import overlap_tests
from ...skin.posed import BoundShape
from ...skin.shape import BodyShape
from .apart import Apart
from .fit import Stage, Term, fit
from .poses import Poses
from .resting import Resting
from .settings import BodyContactSettings

STRENGTHS = (0.003, 0.01, 0.04, 0.15, 0.4)  # fewer and softer rounds than a bake's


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
        poses = Poses(replace(motion, clip=lowered), rows, self._bound, joints)
        arms: list[Term] = [Apart(poses, self._arms, None)] if self._arms else []
        resting: list[Term] = []
        if settings.body_on_floor:
            resting.append(Resting(poses, Floor(0.0, poses.size), None))
        stages = Stage(("trunk", "arm", "leg"), resting), Stage(("arm",), arms, resting)
        curve = SeparatePoses(len(rows), poses.linkage.stiffness)
        correction = fit(poses, stages, curve, STRENGTHS) * settings.body_influence
        # Every joint counts as driven, so that a follower has the same channels on each frame.
        driven = motion.driven | {joint.bone for joint in joints}
        return replace(motion, clip=clip.reposed(*poses.linkage.changes(correction)), driven=driven)
