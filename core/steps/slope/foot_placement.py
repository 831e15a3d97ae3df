"""Foot IK on uneven ground: lay each planted sole on it, and swing each foot clear of it."""

from dataclasses import dataclass

import numpy as np

from ...analysis.contacts import FootContacts
from ...analysis.terrain import Ground
from ...ik.motion import FootPose, Motion
from ...math import quat, vec
from ...math.time_filter import TimeFilter, at, run_means, runs
from ...math.vec import FLAT, FORWARD, LEFT, UP, Array
from ...rig.sole import Sole
from ...settings import FootSettings
from ..foot_ik import CLEARANCE, EASE, held_still
from ..locomotion.footsteps import progress
from .footholds import Footholds, find_footholds

MARGIN = 0.012  # leg lengths kept between a planted foot and a riser; a swinging one has more
LIFT_EASE = 0.06  # seconds
HOLD_BACK = 0.45  # how much a foot lingers over its prints when there is a step to clear


@dataclass(frozen=True, eq=False)
class Tread:
    """One foot over the ground. `flat` is its goal on a level floor."""

    motion: Motion
    ground: Ground
    sole: Sole
    foot_contacts: FootContacts
    flat: FootPose
    settings: FootSettings

    def place(self, share: Array, foot_ik: Array) -> tuple[FootPose, Array]:
        """The goal, and the point of the ground that it stands on, less the floor's height."""
        floor, fit = self.motion.floor, share * foot_ik
        ball, hold = self._holds(self.settings.foothold * foot_ik.max())
        height = (hold.height - floor)[:, None] * UP
        stand = (ball + hold.shift * fit[:, None]) * FLAT + height * share[:, None]
        raised = self.flat.moved(height * share[:, None])
        if not fit.any():
            return raised, stand
        steepness = np.minimum(np.arctan(vec.norm(hold.gradient)), self.settings.ankle_limit)
        tilt = quat.from_axis_angle(vec.unit(vec.cross(hold.gradient, UP)), steepness)
        goal = self.flat.turned(tilt, ball * FLAT + floor * UP).moved(hold.shift + height)
        goal = held_still(self.motion, self.sole, self.foot_contacts, goal, self.settings)
        goal = self._cleared(self._held_back(goal, hold.height))
        return raised.towards(goal.moved(height * (share[:, None] - 1)), fit), stand

    def _holds(self, most: float) -> tuple[Array, Footholds]:
        """For each frame: where the print is, or a place between two, and the foothold there."""
        motion, size = self.motion, self.motion.body.leg_length()
        planted = self.foot_contacts.stances(motion.time_filter)
        ball, frames = self.flat.point(self.sole.ball), np.arange(len(planted))
        ahead = vec.cross(quat.rotate(self.flat.foot, LEFT), UP) + 1e-6 * FORWARD
        if motion.ground_velocity.any() or not planted.any():
            # On a treadmill the foot goes over the ground, planted or not.
            hold = find_footholds(self.ground, self.sole, ball, ahead, frames, 0.0, size)
            eased = (motion.time_filter.smooth(x, LIFT_EASE) for x in (hold.height, hold.gradient))
            return ball, Footholds(hold.shift, *eased)

        time_filter = TimeFilter(motion.time_filter.fps)
        along = progress(time_filter, time_filter.diff(ball), planted, size)
        middles = (runs(planted).sum(axis=1) - 1) // 2
        # A foot that is well into its swing at either end of the clip needs ground there too.
        ends = [
            end for end in frames[[0, -1]] if np.abs(along[middles] - along[end]).min() > size / 2
        ]
        prints = np.unique([*middles, *ends])
        hold = find_footholds(
            self.ground, self.sole, ball[prints], ahead[prints], prints, most * size, size
        )
        places = np.interp(along, along[prints], np.arange(len(prints)))
        between = (at(x, places) for x in (hold.shift, hold.height, hold.gradient))
        return at(ball[prints], places), Footholds(*between)

    def _held_back(self, goal: FootPose, straight: Array) -> FootPose:
        """Over a step, a foot rises before it sets off and arrives before it comes down."""
        if self.motion.ground_velocity.any():
            return goal
        ball, swinging = (
            goal.point(self.sole.ball),
            ~self.foot_contacts.stances(self.motion.time_filter),
        )
        frames = np.arange(len(ball))
        bumps = np.nan_to_num(self.ground.heights(ball[:, None], frames)[:, 0] - straight)
        rough = np.sqrt(run_means(swinging, bumps**2)) / self.motion.body.leg_length()
        spans = runs(swinging)
        # A swing that the clip cuts short has no known length.
        spans = spans[(spans[:, 0] > 0) & (spans[:, 1] < len(ball))]
        if not len(spans):
            return goal
        phase = np.interp(frames, spans.ravel(), np.tile([0.0, 1.0], len(spans)))
        lengths = np.interp(frames, spans.ravel(), np.repeat(np.diff(spans)[:, 0], 2))
        delay = np.sin(2 * np.pi * phase) * lengths / (2 * np.pi) * swinging
        delay *= HOLD_BACK * vec.smoothstep(rough, 0.015, 0.045)
        return goal.moved((at(ball, frames - delay) - ball) * FLAT)

    def _cleared(self, goal: FootPose) -> FootPose:
        """A planted foot is as near the ground as it was the floor, and a free one no nearer."""
        time_filter, size, flat = self.motion.time_filter, self.motion.body.leg_length(), self.flat
        had = self.sole.heights(flat.ankle, flat.foot, flat.toe) - self.motion.floor
        down = self.foot_contacts.frames(time_filter)
        free = 1.0 - time_filter.eased(down, EASE)
        margin = MARGIN * size * (1 + 2 * free)
        gap = self.ground.gaps(self.sole, goal, margin, np.arange(len(down)))
        need = np.where(down, had, np.minimum(had, CLEARANCE * size)) - gap
        rise = time_filter.extend(need[:, None], down, EASE)[:, 0]
        rise += free * time_filter.cover(np.maximum(need - rise, 0.0) * free, LIFT_EASE)
        return goal.moved(np.maximum(rise, np.minimum(had, 0.0) - gap)[:, None] * UP)
