"""Foot placement on uneven ground: lay each planted sole on it, and swing each foot clear of it."""

from dataclasses import dataclass

import numpy as np

from ...analysis.contacts import FootContacts
from ...analysis.terrain import Ground, contact_points
from ...anim.foot_pose import FootPose
from ...ik.foot_goals import CONTACT_EASE
from ...ik.motion import Motion
from ...math import quat, vec
from ...math.time_filter import TimeFilter, at, run_means, runs
from ...math.vec import FLAT, FORWARD, LEFT, UP, Array
from ...rig.sole import Sole
from ...settings import FootSettings
from ..foot_ik import CLEARANCE, cancel_slip, slip_of
from ..locomotion.footsteps import footprints, swing_progress
from .footholds import Footholds, find_footholds

PLANTED_MARGIN, SWING_MARGIN = 0.012, 0.036  # leg lengths kept between a foot and a riser
LIFT_EASE = 0.06  # seconds of blur, so that a foot does not jump at the edge of a step
HOLD_BACK = 0.45  # how much a foot lingers over its footprints, or it would kick the riser
ROUGH = (0.015, 0.045)  # leg lengths of bumps under a swing, over which that lingering fades in


@dataclass(frozen=True, eq=False)
class FootPlacement:
    """One foot over the ground. `flat` is where it would be on the level floor."""

    motion: Motion
    ground: Ground
    sole: Sole
    contacts: FootContacts
    flat: FootPose
    settings: FootSettings
    leeway: Array | float = np.inf  # (F,) the furthest that a footprint may move, in world units
    sliding: Array | None = None  # (F,) bool: the foot keeps to the ground, with no footprint

    def place(self, influence: Array, foot_ik: Array) -> tuple[FootPose, Array]:
        """Return the foot on the ground, and the point that it stands on, less the floor's height.

        Slope's `influence`, (F,), raises the foot. Foot IK's also fits the sole to the ground.
        """
        floor, fit = self.motion.floor, influence * foot_ik
        ball, hold = self._footholds(self.settings.foothold * foot_ik.max())
        height = (hold.height - floor)[:, None] * UP
        footing = (ball + hold.shift * fit[:, None]) * FLAT + height * influence[:, None]
        raised = self.flat.moved(height * influence[:, None])
        if not fit.any():
            return raised, footing
        steepness = np.minimum(np.arctan(vec.norm(hold.gradient)), self.settings.ankle_limit)
        tilt = quat.from_axis_angle(vec.unit(vec.cross(hold.gradient, UP)), steepness)
        foot = self.flat.rotated(tilt, ball * FLAT + floor * UP).moved(hold.shift + height)
        foot = self._cleared(self._held_back(self._without_new_slip(foot), hold.height))
        return raised.blended(foot.moved(height * (influence[:, None] - 1)), fit), footing

    def _footholds(self, most: float) -> tuple[Array, Footholds]:
        """Return the footprint on each frame, (F, 3), or a place between two, and its foothold.

        A footprint may move by `most` leg lengths.
        """
        motion, size = self.motion, self.motion.body.leg_length()
        planted = footprints(motion.time_filter, self.contacts)
        ball, frames = self.flat.point(self.sole.ball), np.arange(len(planted))
        ahead = vec.cross(quat.rotate(self.flat.foot, LEFT), UP) + 1e-6 * FORWARD
        if motion.ground_velocity.any() or not planted.any():
            # On a treadmill the foot goes over the ground, planted or not.
            hold = find_footholds(self.ground, self.sole, ball, ahead, frames, 0.0, size)
            eased = (motion.time_filter.smooth(x, LIFT_EASE) for x in (hold.height, hold.gradient))
            return ball, Footholds(hold.shift, *eased)

        time_filter = TimeFilter(motion.time_filter.fps)
        along = swing_progress(time_filter, time_filter.diff(ball), planted, size)
        middles = (runs(planted).sum(axis=1) - 1) // 2
        # A foot that is well into its swing at either end of the clip needs ground there too.
        ends = [
            end for end in frames[[0, -1]] if np.abs(along[middles] - along[end]).min() > size / 2
        ]
        slid = () if self.sliding is None else frames[self.sliding]
        prints = np.unique([*middles, *ends, *slid])
        limits = np.minimum(np.broadcast_to(self.leeway, len(frames))[prints], most * size)
        limits = limits * ~np.isin(prints, slid)
        hold = find_footholds(
            self.ground, self.sole, ball[prints], ahead[prints], prints, limits, size
        )
        places = np.interp(along, along[prints], np.arange(len(prints)))
        between = (at(x, places) for x in (hold.shift, hold.height, hold.gradient))
        return at(ball[prints], places), Footholds(*between)

    def _without_new_slip(self, foot: FootPose) -> FootPose:
        """Cancel the slip that tilting has added, and leave what Foot IK chose to let go of."""
        new, old = (slip_of(self.motion, self.sole, self.contacts, x) for x in (foot, self.flat))
        return foot.moved(cancel_slip(self.motion, self.contacts, new - old, self.settings))

    def _held_back(self, foot: FootPose, straight: Array) -> FootPose:
        """Over a step, make a foot rise before it sets off and arrive before it comes down.

        `straight`, (F,), is the height of the line from each foothold to the next.
        """
        if self.motion.ground_velocity.any():
            return foot
        ball, swinging = foot.point(self.sole.ball), ~self.contacts.stances(self.motion.time_filter)
        frames = np.arange(len(ball))
        bumps = np.nan_to_num(self.ground.heights(ball[:, None], frames)[:, 0] - straight)
        rough = np.sqrt(run_means(swinging, bumps**2)) / self.motion.body.leg_length()
        spans = runs(swinging)
        # A swing that the clip cuts short has no known length.
        spans = spans[(spans[:, 0] > 0) & (spans[:, 1] < len(ball))]
        if not len(spans):
            return foot
        phase = np.interp(frames, spans.ravel(), np.tile([0.0, 1.0], len(spans)))
        lengths = np.interp(frames, spans.ravel(), np.repeat(np.diff(spans)[:, 0], 2))
        delay = np.sin(2 * np.pi * phase) * lengths / (2 * np.pi) * swinging
        delay *= HOLD_BACK * vec.smoothstep(rough, *ROUGH)
        return foot.moved((at(ball, frames - delay) - ball) * FLAT)

    def _cleared(self, foot: FootPose) -> FootPose:
        """Put a planted foot as near the ground as it was the floor, and a free one no nearer."""
        time_filter, size = self.motion.time_filter, self.motion.body.leg_length()
        down = self.contacts.frames(time_filter)
        frames, free = np.arange(len(down)), 1.0 - time_filter.eased(down, CONTACT_EASE)
        # Both gaps are of the same points, so that level ground changes nothing.
        had = contact_points(self.sole, self.flat, frames)[..., 2].min(axis=1) - self.motion.floor
        margin = size * (PLANTED_MARGIN + (SWING_MARGIN - PLANTED_MARGIN) * free)
        gap = self.ground.gaps(self.sole, foot, margin, frames)
        need = np.where(down, had, np.minimum(had, CLEARANCE * size)) - gap
        rise = time_filter.extend(need[:, None], down, CONTACT_EASE)[:, 0]
        rise += free * time_filter.cover(np.maximum(need - rise, 0.0) * free, LIFT_EASE)
        return foot.moved(np.maximum(rise, np.minimum(had, 0.0) - gap)[:, None] * UP)
