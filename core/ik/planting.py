"""Plant feet one frame at a time, with no sight of the frames ahead. Follow and Drive use this.

The leading axis, N, is characters, and L counts legs. Poses are given as they stand on a level
floor. `FootPlanter.step` decides where the feet and the pelvis go, and `planted` poses them so.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..anim.clip import Clip
from ..anim.foot_pose import FootPose
from ..math import quat, vec
from ..math.vec import FLAT, UP, Array
from ..rig.body.extras import toes_of
from ..rig.sole import Sole
from .foot_goals import MOST_STEP_DROP
from .foot_lock import RESTART, Contacts, FootLimits, Lock, locked
from .foot_roll import bend_toes_on_floor, damp_foot_pitch
from .knees import KEPT_BENT
from .limbs import LimbPoses, by_limb
from .live_ground import LiveGround
from .motion import Motion
from .pelvis import STEEP_LEG, shifted_pelvis
from .spring import Eased

# Seconds by which each spring lags.
FOOT_LAG = 0.07  # a foot's rise and tilt with the ground
BODY_LAG = 0.16  # the body's, so that it does not jolt at each stair
INCLINE_LAG = 0.3  # the slope that the body balances on
DROP_LAG = 0.1  # the pelvis's giving way to a foot
DROP_MEMORY = 0.4  # seconds over which that fades, so that it does not bob with each step

# In leg lengths.
LOOK_AHEAD = np.array([0.08, 0.16, 0.24, 0.32])  # where a swinging foot feels for a step
TILT_FADE = (0.1, 0.4)  # the height over which a foot stops lying along the ground, as in a kick
FOOT_SPAN = 0.07  # each way from a foot; so much less than a tread that a stair is level
BODY_SPAN = 0.4  # and from the body; so much more that stairs are a slope
SQUARENESS = 0.38  # that the pelvis goes downhill on a slope of 1, so that the lower leg reaches
LEAST_SPREAD = 0.12  # feet that are closer together tell little of the slope
MOST_JOLT = 0.5  # a second, that the pelvis may sink ahead of its spring to keep a foot down
SWING_SPEED = 2.0  # a second; a slower foot looks less far ahead

STRAIGHTENING = 0.3  # of a knee's spare reach that is used before the pelvis starts to give way
CLIMB = 0.45  # the rise over its run of a foot's approach to a step


@dataclass(frozen=True, eq=False)
class Stance:
    """Where one frame's feet and pelvis go, and all that the next frame needs to know of it."""

    feet: FootPose  # (N, L, ...)
    shift: Array  # (N, 3) of the body, before its `drop`
    tilt: Array | None  # (N, 4) of a trunk on more than two legs, about the hips
    base: Array  # (N, 3) the ground under the body
    lock: Lock
    slopes: Eased  # (N, L, 3) the ground's gradient under each foot
    footings: Eased  # (N, L) and its height
    height: Eased  # (N,) of the level floor that the body is posed over
    incline: Eased  # (N, 3) the ground's gradient under the body
    drop: Eased  # (N,) how far the pelvis gives way
    lacking: Array  # (N,) the most that a leg has lately lacked


class FootPlanter:
    """Prepared for the body and soles of a `motion`, whose frames play no part. It has no state.

    `step_height` and `body_tilt` are as the settings of Slope.
    """

    def __init__(
        self,
        motion: Motion,
        settings: FootLimits,
        step_height: float = 0.6,
        body_tilt: float = 1.0,
    ) -> None:
        self._motion, self._settings, soles = motion, settings, motion.soles
        self._legs, self._size = [sole.leg for sole in soles], motion.body.leg_length()
        self._step, self._body_tilt = step_height * self._size, body_tilt * (len(soles) > 2)
        self._weights = settings.foot_lock * np.array(motion.foot_ik_weights)
        self._lengths = [each.length for each in motion.foot_contacts] or [np.inf] * len(soles)
        self._ends = [leg.bones[-1] for leg in self._legs]
        self._toes = [leg.bones[-1] if leg.toe is None else leg.toe for leg in self._legs]
        self._unflat = quat.inverse(np.array([sole.flat for sole in soles]))
        self._toes_unflat = quat.inverse(np.array([sole.toe_flat for sole in soles]))
        self._pivots = np.array([(sole.heel, sole.ball) for sole in soles])
        self._keels = np.array([_underside(sole) for sole in soles])
        behind = np.array([len(sole.keel[0]) for sole in soles])
        self._on_toes = (np.arange(self._keels.shape[1]) >= behind[:, None])[..., None]

    def ground_along(self, paths: Array, ground: LiveGround) -> Array:
        """Return the ground, (N, 3), at the end of (F, N, 3) `paths` along the level floor."""
        base = paths[0] * FLAT + ground.found_under(paths[0], self._size)[:, None] * UP
        for points in paths[1:]:  # each ray starts from the last one's hit
            base = self._base(base, points, ground)
        found: Array = base
        return found

    def step(
        self,
        before: Stance | None,
        clip: Clip,
        contacts: Contacts,
        dt: Array | float,
        floor: Array | float,
        ground: LiveGround | None = None,
        ground_velocity: Array | None = None,
        base: Array | None = None,
        warped: FootPose | None = None,
    ) -> Stance:
        """Decide the stance for N poses, `dt` seconds after the stance `before`.

        `dt` and `floor`, the height that the poses stand on, are one value or (N,). A `dt` of
        RESTART, or no stance before, starts afresh. `ground_velocity`, (N, 3), is that under a
        cycle that stays in place. `base`, (N, 3), is ground nearby, to choose between storeys.
        `warped` feet, (N, L, ...), are planted in place of the poses' own.
        """
        count, size = len(clip), self._size
        floor = np.broadcast_to(floor, count)
        dt = np.broadcast_to(np.maximum(dt, vec.TINY) if before else RESTART, count)
        legs = LimbPoses.of(replace(self._motion, clip=clip), self._legs)
        posed, gaps = self._rolled(warped or self.feet(clip, legs.roots + legs.reach), legs, floor)
        centre = legs.roots.mean(axis=1) * FLAT + floor[:, None] * UP
        if before is None:
            if base is None:
                base = self.ground_along(centre[None], ground) if ground else centre
            before = self._blank(posed, base)
        base = self._base(before.base, centre, ground) if ground else centre
        weights = self._weights * contacts.weight

        feet, slopes = posed, before.slopes
        if ground:
            under = posed.point(self._pivots.mean(axis=1)) + before.lock.offset.value
            slopes = slopes.towards(
                ground.gradients(under, base, self._step, FOOT_SPAN * size), FOOT_LAG, dt
            )
            feet = self._tilted(posed, slopes.value, gaps, weights)
        drift = np.zeros((count, 3)) if ground_velocity is None else ground_velocity * dt[:, None]
        pace = vec.norm((base - before.base - drift) * FLAT) / dt
        limits = self._pivots, size, self._settings
        lock = locked(*limits, before.lock, posed, feet, gaps, contacts, dt, drift, pace)
        offset = lock.offset.value * weights[..., None]
        feet = feet.moved(offset * FLAT)

        footings = Eased(floor[:, None] + 0 * gaps, 0 * gaps)
        height, incline = Eased(floor, 0 * floor), before.incline
        steep = vec.smoothstep(-vec.unit(legs.reach)[..., 2], *STEEP_LEG)
        # The body goes with the feet that stand under it, so that the knees keep their bend.
        settling = (offset[..., 2] * steep).mean(axis=1)
        if ground:
            room = np.maximum(gaps + offset[..., 2], 0.0)
            footings = self._footings(before, posed, feet, lock, slopes, room, ground, base, dt)
            if len(self._legs) > 2:
                incline = incline.towards(self._fitted(feet.ankle, footings.value), BODY_LAG, dt)
            else:
                around = ground.gradients(base[:, None], base, self._step, BODY_SPAN * size)
                incline = incline.towards(around[:, 0], INCLINE_LAG, dt)
            slope = vec.dot(incline.value, base - before.base)
            height = before.height.towards(
                footings.value.mean(axis=1) + settling, BODY_LAG, dt, slope
            )
        else:
            moved = floor - before.base[:, 2]
            height = before.height.towards(floor + settling, BODY_LAG, dt, moved)
        feet = feet.moved((footings.value - floor[:, None] + offset[..., 2])[..., None] * UP)

        downhill = -incline.value / np.hypot(1, vec.norm(incline.value))[:, None]
        shift = (height.value - floor)[:, None] * UP + SQUARENESS * size * downhill
        roots, tilt = legs.roots + shift[:, None], None
        if ground and self._body_tilt:
            middle = roots.mean(axis=1, keepdims=True)
            tilt = quat.between(UP, UP - self._body_tilt * incline.value)
            roots = middle + quat.rotate(tilt[:, None], roots - middle)
        lower = np.maximum(height.value - footings.value.min(axis=1), 0.0)
        drop = self._dropped(before, legs, feet.ankle - roots, steep, lock, lower, dt)
        return Stance(feet, shift, tilt, base, lock, slopes, footings, height, incline, *drop)

    def feet(self, clip: Clip, ankles: Array) -> FootPose:
        """Return the feet of N poses, whose `ankles` are (N, L, 3)."""
        feet = quat.mul(clip.rotations[:, self._ends], self._unflat)
        return FootPose(ankles, feet, quat.mul(clip.rotations[:, self._toes], self._toes_unflat))

    def _blank(self, posed: FootPose, base: Array) -> Stance:
        def zero(*shape: int) -> Eased:
            return Eased(np.zeros((len(base), *shape)), np.zeros((len(base), *shape)))

        count = len(self._legs)
        no = np.zeros((len(base), count), bool)
        lock = Lock(no, no, zero(count, 3), zero(count, 2, 3).value, zero(count).value)
        springs = zero(count, 3), zero(count), zero(), zero(3), zero()
        return Stance(posed, zero(3).value, None, base, lock, *springs, zero().value)

    def _base(self, before: Array, points: Array, ground: LiveGround) -> Array:
        heights = ground.followed(before, points, self._step, self._size)
        base: Array = points * FLAT + heights[:, None] * UP
        return base

    def _rolled(self, posed: FootPose, legs: LimbPoses, floor: Array) -> tuple[FootPose, Array]:
        """Return the feet as Foot IK would roll them, and the gap under each, (N, L)."""
        ankles, feet, toes, size, found = posed.ankle, posed.foot, posed.toe, self._size, []
        for n, (sole, length) in enumerate(zip(self._motion.soles, self._lengths, strict=True)):
            ankle, foot, toe, weight = ankles[:, n], feet[:, n], toes[:, n], self._weights[n]
            gap = sole.heights(ankle, foot) - floor
            damping = damp_foot_pitch(sole, size, length, foot, legs.lower[:, n], gap / size)
            if damping.ndim > 1:
                foot, toe = quat.mul(damping, foot), quat.mul(damping, toe)
                gap = sole.heights(ankle, foot) - floor
            if sole.leg.toe is not None:
                ball = ankle[:, 2] + quat.rotate(foot, sole.ball)[:, 2] - sole.ball[2] - sole.depth
                toe = bend_toes_on_floor(sole, foot, toe, ball - floor - np.minimum(gap, 0.0))
            if weight < 1:
                foot, toe = (
                    quat.slerp(feet[:, n], foot, weight),
                    quat.slerp(toes[:, n], toe, weight),
                )
            found.append((foot, toe, sole.heights(ankle, foot, toe) - floor))
        feet, toes, gaps = map(by_limb, zip(*found, strict=True))
        return FootPose(ankles, feet, toes), gaps

    def _keel(self, feet: FootPose) -> Array:
        """Return the line of points under each foot, from heel to tip: (N, L, K, 3)."""
        foot, toe = (self._keels @ quat.to_matrix(q).swapaxes(2, 3) for q in (feet.foot, feet.toe))
        ball = feet.point(self._pivots[:, 1])[:, :, None]
        points: Array = ball + np.where(self._on_toes, toe, foot)
        return points

    def _tilted(self, feet: FootPose, slopes: Array, gaps: Array, weights: Array) -> FootPose:
        """Tilt each foot on to its slope, about the middle of its sole."""
        angles = np.minimum(np.arctan(vec.norm(slopes)), self._settings.ankle_limit)
        angles = angles * weights * (1 - vec.smoothstep(gaps / self._size, *TILT_FADE))
        tilt = quat.from_axis_angle(vec.unit(vec.cross(slopes, UP)), angles)
        return feet.rotated(tilt, feet.point(self._pivots.mean(axis=1)))

    def _footings(
        self,
        before: Stance,
        posed: FootPose,
        feet: FootPose,
        lock: Lock,
        slopes: Eased,
        room: Array,
        ground: LiveGround,
        base: Array,
        dt: Array,
    ) -> Eased:
        """Return the height, (N, L), of the level floor on which each foot clears the ground.

        `room`, (N, L), is that under each foot on a level floor, which it may use up before it
        must rise at once. A swinging foot starts to rise for a step that it is going towards.
        """
        keel, size = self._keel(feet), self._size
        move = (feet.ankle - before.feet.ankle) * FLAT
        way, speed = vec.unit(move), vec.norm(move) / dt[:, None]
        ahead = np.minimum(speed / SWING_SPEED, size)[..., None] * LOOK_AHEAD
        front = vec.dot(keel, way[:, :, None]).argmax(axis=2)[..., None, None]
        feelers = np.take_along_axis(keel, front, axis=2) + ahead[..., None] * way[:, :, None]
        points, count = np.concatenate([keel, feelers], axis=2), keel.shape[2]
        heights = ground.heights(points, base, self._step)

        lowest = self._keel(posed)[..., 2].min(axis=2)
        under = heights[..., :count]
        if (missed := np.isnan(under)).any():  # the ground carries on, level, over a hole
            highest = np.fmax.reduce(under, axis=2)
            highest = np.where(np.isnan(highest), base[:, 2:], highest)
            under = np.where(missed, highest[..., None], under)
        needed = (under - keel[..., 2]).max(axis=2) + lowest
        # A slope is not a step, so what it alone would rise is taken off.
        beyond = feelers - keel.mean(axis=2, keepdims=True)
        steps = heights[..., count:] - vec.dot(beyond, slopes.value[:, :, None])
        coming = np.fmax.reduce(steps - CLIMB * size * LOOK_AHEAD, axis=2)
        goal = np.where(lock.down | (dt[:, None] >= RESTART), needed, np.fmax(needed, coming))
        footings = before.footings.towards(
            goal, FOOT_LAG, dt, vec.dot(slopes.value, move) * ~lock.down
        )
        return footings.at_least(needed - room)

    def _fitted(self, ankles: Array, footings: Array) -> Array:
        """Return the gradient, (N, 3), of the plane through the footings, by ridge regression."""
        offsets = (ankles - ankles.mean(axis=1, keepdims=True)) * FLAT
        spread = offsets.swapaxes(1, 2) @ offsets + (LEAST_SPREAD * self._size) ** 2 * np.eye(3)
        return np.linalg.solve(spread, offsets.swapaxes(1, 2) @ footings[..., None])[..., 0]

    def _dropped(
        self,
        before: Stance,
        legs: LimbPoses,
        reach: Array,
        steep: Array,
        lock: Lock,
        lower: Array,
        dt: Array,
    ) -> tuple[Eased, Array]:
        """Return a stance's `drop` and `lacking`, for feet at `reach`, (N, L, 3), from the hips.

        `lower`, (N,), is how far the lowest footing is under the body's, which it may sink too.
        """
        ik, settings = legs.ik, self._settings
        longest = np.maximum(ik.span, ik.longest * (1 - settings.soft_reach - KEPT_BENT))
        spans = np.array([longest, ik.span + STRAIGHTENING * (longest - ik.span)])
        upright = np.sqrt(np.maximum(spans**2 - vec.dot(reach * FLAT, reach), 0.0))
        most = settings.pelvis_drop * self._size + np.minimum(lower, MOST_STEP_DROP * self._size)
        lacking, wanted = np.minimum(
            np.maximum(-reach[..., 2] - upright, 0.0) * steep, most[:, None]
        )
        lately = np.maximum(wanted.max(axis=1), before.lacking * np.exp(-dt / DROP_MEMORY))
        drop = before.drop.towards(lately, DROP_LAG, dt)
        # A foot that has only just landed may fall short, which shows less than a jolt.
        held = lock.down & before.lock.down & ~lock.loose
        least = np.minimum((lacking * held).max(axis=1), drop.value + MOST_JOLT * self._size * dt)
        return drop.at_least(least), lately


def planted(
    motion: Motion, stance: Stance, soft_reach: float, rows: Array | None = None, feet: bool = True
) -> Motion:
    """Pose a motion with no goals in a stance, or in these `rows` of one, by two-bone IK.

    Its body may have other bones than the planter's, but has the same legs. Without `feet`, or if
    a level of detail holds the legs still, the body only rises and tilts.
    """
    own, body = slice(None) if rows is None else rows, motion.body
    legs = [sole.leg for sole in motion.soles]
    if stance.tilt is not None:
        middle = motion.clip.positions[:, [leg.upper for leg in legs]].mean(axis=1)
        motion = motion.carried(stance.tilt[own], middle, middle, body.mover)
    if not feet or any(leg.upper in motion.resting for leg in legs):
        return shifted_pelvis(motion, stance.shift[own])
    motion = shifted_pelvis(motion, (stance.shift - stance.drop.value[:, None] * UP)[own])
    poses, goals = LimbPoses.of(motion, legs), stance.feet
    reach = goals.ankle[own] - poses.roots
    bend = poses.ik.bend_for(vec.norm(reach), soft_reach)
    rotations = poses.rotated(*poses.ik.aim(bend, reach)).by_bone(legs)
    for index, sole in enumerate(motion.soles):
        if sole.leg.end is not None:
            rotations[sole.leg.end] = quat.mul(goals.foot[own, index], sole.flat)
        toe = quat.mul(goals.toe[own, index], sole.toe_flat)
        rotations |= {bone: toe for bone in toes_of(body, sole.leg) if bone not in motion.resting}
    return motion.reposed(rotations)


def _underside(sole: Sole) -> Array:
    """Return the keel, and last the foremost point, which meets risers: (K, 3) from the ball."""
    outline = sole.toes if len(sole.toes) else sole.foot
    points: Array = np.concatenate([*sole.keel, outline[None, outline[:, 1].argmin()]]) - sole.ball
    return points
