"""The step: try the goals so far, correct the skin that they give, and set goals to keep that."""

from dataclasses import dataclass, replace

import numpy as np

from ...ik.curves import Spline
from ...ik.foot_goals import CONTACT_EASE, feet_of, with_foot
from ...ik.goal import Goal
from ...ik.linkage import Linkage, joints_of
from ...ik.motion import Motion
from ...ik.solver import solve
from ...math import vec
from ...math.vec import Array
from ...rig.body.model import SIDES
from ...settings import FootSettings
from ...skin.cues import TOUCHED, SkinCues, touched_part
from ...skin.floor import Floor
from ...skin.overlap import overlap_tests
from ...skin.posed import BoundShape
from ...skin.shape import BodyShape
from ..context import StepContext
from ..slope.settings import SlopeSettings
from .apart import Apart
from .fingers import with_flat_fingers
from .fit import Stage, Term, fit
from .planted import PlantedFeet, PlantedHands, ground_drift, still_spots
from .poses import Poses
from .resting import RESTS, Resting
from .settings import BodyContactSettings
from .timeline import Timeline
from .touching import Touching

# Of the springs in each round. They start weak, so that time decides the way out before depth does.
STRENGTHS = (0.002, 0.003, 0.008, 0.02, 0.06, 0.2, 0.5, 1, 1, 1)
TOUCH_EASE, FLAT_EASE = 0.12, 0.07  # seconds of blur as a hand comes and goes
MOST_SLIP = 0.03  # body sizes that the solver takes up; more would undo the correction
MOST_KNEELING_SLIP = 0.02
HELD = 1e4  # how much more a planted palm's spot counts than a free one's


@dataclass(frozen=True, eq=False)
class _Weights:
    """How much each thing counts on each of F frames, from 0 to 1."""

    loads: Array  # (F, legs)
    planted: Array  # (F, 2) these three by hand
    flat: Array
    touches: Array  # (F, 2, T)

    @classmethod
    def of(cls, motion: Motion, cues: SkinCues, settings: BodyContactSettings) -> "_Weights":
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
        )


def keep_skin_right(motion: Motion, context: StepContext) -> Motion:
    """Move the skin out of the floor and the body, and on to what the source's touches."""
    settings, count = context.settings(BodyContactSettings), len(motion.clip)
    influence = context.values(settings, "body_influence", count)
    shape, cues = context.shape, motion.cues
    if shape is None or cues is None or not influence.any():
        return motion
    weights = _Weights.of(motion, cues, settings)
    trial = solve(motion, context.settings(FootSettings).soft_reach)
    trial = with_flat_fingers(trial, shape, weights.flat * influence[:, None])
    correction = _correction(trial, shape, cues, weights, context) * influence[:, None]
    if not (correction.any() or weights.flat.any()):
        return motion

    joints = joints_of(trial.body, trial.resting)
    rotations, moves = Linkage(joints, trial.clip, trial.reference, shape.size).changes(correction)
    driven = trial.driven | {*rotations, *moves}
    corrected = replace(trial, clip=trial.clip.reposed(rotations, moves), driven=driven)
    corrected = _with_feet_held(corrected, trial, weights.loads, shape.size, context)
    return _with_hands_held(corrected, shape, weights, influence)


def floor_of(motion: Motion, shape: BodyShape, context: StepContext) -> Floor:
    """Return the level floor, or the ground that Slope has found."""
    influence = context.values(context.settings(SlopeSettings), "slope_influence", len(motion.clip))
    return Floor(motion.floor, shape.size, context.findings.ground, influence)


def _correction(
    motion: Motion, shape: BodyShape, cues: SkinCues, weights: _Weights, context: StepContext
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
        own, feet = cues.take(frames), PlantedFeet(poses, weights.loads[frames])
        arms: list[Term] = [Apart(poses, tests["arm"], own)] if "arm" in tests else []
        arms.append(Touching(poses, own, weights.touches[frames]))
        legs: list[Term] = [Apart(poses, tests["leg"], None)] if "leg" in tests else []
        resting: list[Term] = []
        if settings.body_on_floor:
            held = weights.planted[frames], weights.flat[frames], timeline.carried_on(drift, rows)
            resting = [Resting(poses, floor, own), PlantedHands(poses, floor, *held)]
        stages = (
            Stage(("trunk", "arm", "leg"), resting, [*arms, *legs, feet]),
            Stage(("leg",), legs, [*resting[:1], feet]),
            Stage(("arm",), arms, resting),
        )
        curve = Spline(len(rows), poses.linkage.stiffness, ease, timeline.fade)
        correction = fit(poses, stages, curve, STRENGTHS)
        if resting and correction[:, 2].any():
            everyone = np.arange(len(rows))
            now = poses.stand(everyone, poses.linkage.corrected(everyone, correction))
            correction[:, 2] -= resting[0].hover(now) / shape.size
        found[rows] += shares[:, None] * correction
    return timeline.spread(found)


def _with_feet_held(
    corrected: Motion, before: Motion, loads: Array, size: float, context: StepContext
) -> Motion:
    """Set a goal on each foot: where it was while it is planted, and else where it has gone.

    Under a knee that rests, the foot gives way, as bringing it back would sink the knee.
    """
    drop, cues = context.settings(FootSettings).pelvis_drop * before.body.leg_length(), before.cues
    assert cues is not None
    for index, (free, planted) in enumerate(zip(feet_of(corrected), feet_of(before), strict=True)):
        if (leg := before.soles[index].leg).upper in before.resting:
            continue
        up = vec.smoothstep(cues.heights[:, cues.supports.index(f"knee{leg.suffix}")], *RESTS)
        strayed = np.maximum(vec.norm(planted.ankle - free.ankle), vec.TINY)
        share = up + (1 - up) * vec.soft_limit(strayed, MOST_KNEELING_SLIP * size) / strayed
        corrected = with_foot(
            corrected, index, free.blended(planted, share * loads[:, index]), drop
        )
    return corrected


def _with_hands_held(
    motion: Motion, shape: BodyShape, weights: _Weights, influence: Array
) -> Motion:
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
