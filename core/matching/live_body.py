"""Put a pose on its root: turn and lean the body, warp its steps, and plant them on the ground."""

import cmath
import math
from dataclasses import replace

import numpy as np

from ..anim.clip import Clip
from ..anim.foot_pose import FootPose
from ..ik.foot_lock import Contacts
from ..ik.helper_bones import place_helper_bones
from ..ik.limbs import by_limb
from ..ik.live_ground import LiveGround
from ..ik.planting import BODY_SPAN, FootPlanter, Stance, planted
from ..math import quat, vec
from ..math.vec import FLAT, FORWARD, LEFT, UP, Array
from ..settings import FootSettings
from ..steps.context import StepContext
from ..steps.locomotion.lean import MOST_LEAN, gravity
from ..steps.locomotion.orientation import spine_bones
from ..steps.locomotion.settings import OrientationSettings
from ..steps.slope.settings import SlopeSettings
from .live_poses import Pose, PoseTable
from .live_root import SMALL_SPEED, LiveRoot
from .track import from_plane

# In leg lengths.
TOUCHES = 0.03  # above the clip's own foot: one that a blend holds higher has not landed yet
# A planted foot that is further from its pose takes a step of its own, in place of sliding there.
OUT_OF_PLACE = (0.1, 0.35)  # in a stand, and among the clip's own steps
STEP_LIFT = 0.07
LANDS_AT = 1.5  # a second: a faster foot that is late for its stance would stop with a jolt
STEP_TIME = 0.3  # seconds that such a step takes
NEVER_LET_GO = 0.7  # what the lock's own limit is raised to, so that the step comes first


class LiveBody:
    """Poses one character, frame after frame. `stance` is that of the last frame."""

    def __init__(self, table: PoseTable, context: StepContext) -> None:
        self._table, motion, body = table, table.motion, table.motion.body
        self._size, self._legs = body.leg_length(), [sole.leg for sole in motion.soles]
        feet, slope = context.settings(FootSettings), context.settings(SlopeSettings)
        self._feet = replace(feet, release=max(feet.release, NEVER_LET_GO))
        self._planter = FootPlanter(motion, self._feet, slope.step_height, slope.body_tilt)
        terrain, self._step_height = context.scene.terrain, slope.step_height * self._size
        self._ground = LiveGround(terrain) if terrain else None
        orientation = context.settings(OrientationSettings)
        self._lean = orientation.lean * self._size / gravity(body)

        # Each bone's share of the turn from the chest to the legs.
        skeleton, spine = body.skeleton, spine_bones(body, context.spine)
        carriers = skeleton.with_ancestors(leg.upper for leg in self._legs)
        spine = [bone for bone in spine if bone not in carriers]
        spine = spine if orientation.spread else spine[:1]
        self._shares = np.ones(len(skeleton))
        for number, bone in enumerate(spine, 1):
            self._shares[[bone, *skeleton.below(bone)]] = 1 - number / len(spine)
        self._shares *= orientation.hip_share if len(self._legs) == 2 else 1.0

        self.stance: Stance | None = None
        self._stepped = np.full(len(self._legs), np.inf)  # seconds since each began its own step
        self._speeds = np.zeros(len(self._legs))  # of the ankles

    def ground_under(self, point: Array) -> Array:
        """Return the ground, (3,), under hips that are at `point`, (3,)."""
        if self._ground is None:
            floor: Array = point * FLAT + self._table.motion.floor * UP
            return floor
        under: Array = self._planter.ground_along(
            (point - self._size * UP)[None, None], self._ground
        )
        found: Array = under[0]
        return found

    def gradient_at(self, point: Array) -> Array:
        """Return the ground's rise along X and Y, (3,), at a point near the body, (3,)."""
        if self._ground is None or self.stance is None:
            return np.zeros(3)
        near = self.stance.base, self._step_height, BODY_SPAN * self._size
        gradient: Array = self._ground.gradients(point[None, None], *near)[0, 0]
        return gradient

    def step(
        self, pose: Pose, root: LiveRoot, node: int | None, stepping: float, dt: float, base: Array
    ) -> Clip:
        """Return the finished pose, as a clip of one frame.

        The feet are planted as on `node`, or with None not at all. `base`, (3,), is the ground
        that the character starts on.
        """
        table, floor = self._table, self._table.motion.floor
        turned, pelvis = table.turned(pose), pose.positions[table.motion.body.mover]
        place = from_plane(np.array(root.place)) * self._size + floor * UP
        # The hips keep to the root's way as the body leans, so the feet step outside it.
        lean = min(max(math.atan(root.swerve * self._lean), -MOST_LEAN), MOST_LEAN)
        facing = quat.yaw(root.heading)
        place -= quat.rotate(facing, LEFT) * pelvis[2] * math.sin(lean)
        feet = self._warped_feet(table.placed(pose, turned, pelvis), root, place)

        leaning = quat.mul(facing, quat.from_axis_angle(FORWARD, -lean))
        turns = quat.mul(leaning, quat.yaw(root.slip * self._shares))
        turns[~table.carried] = quat.IDENTITY
        pelvis = place + quat.rotate(turns[table.motion.body.mover], pelvis)
        clip = table.placed(pose, quat.mul(turns, turned), pelvis)

        down, lifts = self._footwork(node, stepping, dt)
        before, given = self.stance, (clip, Contacts(down[None]), dt, floor, self._ground)
        self.stance = self._planter.step(
            before, *given, base=base[None], warped=feet.moved(lifts[:, None] * UP)
        )
        self._speeds = vec.norm(self.stance.feet.ankle - (before or self.stance).feet.ankle)[0] / dt
        motion = planted(replace(table.motion, clip=clip), self.stance, self._feet.soft_reach)
        return place_helper_bones(motion).clip

    def _warped_feet(self, clip: Clip, root: LiveRoot, place: Array) -> FootPose:
        """Scale the steps of a pose over the origin, and turn them the way that the root goes."""
        ankles = by_limb([leg.joints(clip)[2] for leg in self._legs])
        speed = math.hypot(abs(root.own), SMALL_SPEED)
        way = from_plane(np.array(cmath.rect(abs(root.own) / speed, cmath.phase(root.own))))
        leads = (ankles - clip.positions[:, [leg.upper for leg in self._legs]]) @ way
        feet = self._planter.feet(clip, ankles + (root.stride - 1) * leads[..., None] * way)
        return feet.rotated(quat.yaw(root.heading + root.slip), np.zeros(3)).moved(place)

    def _footwork(self, node: int | None, stepping: float, dt: float) -> tuple[Array, Array]:
        """Return which feet are planted, and how far steps of their own lift them: (L,) each."""
        table, self._stepped = self._table, self._stepped + dt
        down = np.zeros(len(self._legs), bool) if node is None else table.down[node].copy()
        if self.stance and node is not None:
            lock = self.stance.lock
            down &= lock.down[0] | (lock.clearance[0] / self._size < table.lifts[node] + TOUCHES)
            # A jump can come in the middle of a stance, while the foot is still swinging.
            down &= lock.down[0] | ~table.settled[node] | (self._speeds < LANDS_AT * self._size)
            off = vec.norm(lock.offset.value[0] * FLAT) / self._size * (down & lock.down[0])
            most = OUT_OF_PLACE[0] + stepping * (OUT_OF_PLACE[1] - OUT_OF_PLACE[0])
            busy = np.count_nonzero((self._stepped < STEP_TIME) | ~down)
            if off.max() > (most if 2 * busy < len(down) else OUT_OF_PLACE[1]):
                self._stepped[off.argmax()] = dt
        part = np.minimum(self._stepped / STEP_TIME, 1.0)
        return down & (part >= 1), STEP_LIFT * self._size * np.sin(np.pi * part) * (part < 1)
