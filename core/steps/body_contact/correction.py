"""Find the correction of a whole motion, a block of poses at a time."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...analysis.contacts import adrift
from ...ik.curves import Spline
from ...ik.linkage import RISE, joints_of
from ...ik.motion import Motion
from ...math.vec import Array
from ...skin.cues import SkinCues
from ...skin.floor import Floor
from ...skin.overlap import overlap_tests
from ...skin.posed import BoundShape
from ...skin.shape import BodyShape
from ..context import StepContext
from ..slope.settings import SlopeSettings
from .apart import Apart
from .fit import Stage, Term, fit
from .planted import PlantedFeet, PlantedHands, aimed_arms, ground_drift
from .poses import Poses
from .resting import Resting
from .settings import BodyContactSettings
from .timeline import Timeline
from .touching import Touching
from .weights import Weights

# Of the springs in each round. They start weak, so that the cheapest way out is found, and not
# whichever is nearest.
STRENGTHS = (0.002, 0.003, 0.008, 0.02, 0.07, 0.3, 1, 1, 1)
FLOOR_EASE = 0.1  # seconds of blur as the floor comes and goes
SUBMERGED = 0.25  # body sizes: a source whose trunk is this far under the floor is not on it


def floorless(motion: Motion) -> Array:
    """Return the frames, (F,), on which the source swims or hangs through its floor."""
    found = adrift(motion.foot_contacts, motion.time_filter)
    if (cues := motion.cues) is not None:
        trunk = cues.heights[:, [cues.supports.index(name) for name in ("seat", "chest")]]
        found = found | (trunk.min(axis=1) < -SUBMERGED)
    return found


def floor_of(motion: Motion, shape: BodyShape, context: StepContext) -> Floor:
    """Return the level floor, or the ground that Slope has found."""
    influence = context.values(context.settings(SlopeSettings), "slope_influence", len(motion.clip))
    absent = motion.time_filter.eased(floorless(motion), FLOOR_EASE)
    return Floor(motion.floor, shape.size, context.findings.ground, influence, absent)


def find_correction(
    motion: Motion, shape: BodyShape, cues: SkinCues, weights: Weights, context: StepContext
) -> Array:
    """Return the correction of `joints_of` the motion's body on every frame, (F, D)."""
    settings = context.settings(BodyContactSettings)
    timeline, floor = Timeline(motion, settings.body_smoothing), floor_of(motion, shape, context)
    bound, joints = BoundShape(shape, motion.body.skeleton), joints_of(motion.body, motion.resting)
    tests = overlap_tests(shape) if settings.body_apart else {}
    drift = ground_drift(motion.ground_velocity, len(motion.clip), motion.time_filter.fps)
    ease = settings.body_smoothing * timeline.rate
    found = np.zeros((len(timeline), sum(len(joint.stiffness) for joint in joints)))
    for rows, shares in timeline.blocks():
        frames = timeline.frames[rows]
        poses = Poses(
            replace(motion, clip=timeline.poses(motion.clip, rows)), frames, bound, joints
        )
        own, feet = (
            cues.take(frames),
            PlantedFeet(poses, weights.loads[frames], weights.foot_heights[frames]),
        )
        arms: list[Term] = [Apart(poses, tests["arm"], own)] if "arm" in tests else []
        arms.append(Touching(poses, own, weights.touches[frames]))
        legs: list[Term] = [Apart(poses, tests["leg"], None)] if "leg" in tests else []
        resting: list[Term] = []
        if lying := Resting(poses, floor, own) if settings.body_on_floor else None:
            held = weights.planted[frames], weights.flat[frames], timeline.carried_on(drift, rows)
            resting = [lying, PlantedHands(poses, floor, *held)]
        aimed = partial(aimed_arms, poses)
        stages = (
            Stage(("trunk", "arm", "leg"), resting, [*arms, *legs, feet, aimed]),
            Stage(("leg",), legs, [*resting[:1], feet]),
            Stage(("arm",), arms, [*resting, aimed]),
        )
        curve = Spline(len(rows), poses.linkage.stiffness, ease, timeline.fade)
        correction = fit(poses, stages, curve, STRENGTHS)
        # The spline is too coarse to follow a body that rolls, so its height is set pose by pose.
        if lying and correction[:, RISE].any():
            everyone = np.arange(len(rows))
            now = poses.stand(everyone, poses.linkage.corrected(everyone, correction))
            correction[:, RISE] -= lying.hover(now) / shape.size
        found[rows] += shares[:, None] * correction
    return timeline.spread(found)
