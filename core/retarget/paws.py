"""Set goals that put an animal's paws where its source's are, however their legs are jointed."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..analysis.contacts import FootContacts, without_short
from ..anim.clip import Clip
from ..ik.goal import Goal
from ..ik.motion import Motion
from ..math import quat
from ..math.time_filter import TimeFilter, run_means
from ..math.vec import FLAT, UP, Array
from ..rig.body.model import Body, Limb
from ..rig.reference import rest_bearing
from ..rig.sole import Sole, find_soles
from ..rig.stance import ball_path
from .carriage import Carriage
from .source import SourceMetrics

# In leg lengths.
CLEARANCE = 0.15  # up to this height, a paw's lowest point is no lower than the source's
ON_FLOOR = 0.04
LONGEST_GAP = 0.2  # seconds; a paw that is loose on the floor for longer is meant to slide


class PawGoals:
    """Prepared for two bodies that stand at rest, on floors at the heights `rest_floors`.

    Each paw's place is measured from where it then is.
    """

    def __init__(self, source: Body, target: Body, rest_floors: tuple[float, float]) -> None:
        self._source, self._carriage = source, Carriage(source, target, rest_floors[1])
        facing = np.tile(rest_bearing(source), (len(source.skeleton), 1))
        self._soles = {sole.leg.name: sole for sole in find_soles(source, facing)}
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
            # A paw that is longer than the source's, or tips more, would dip into the floor.
            clear = (_sole_heights(self._soles[name], clip) - metrics.floor) * scale
            clear = np.minimum(clear, CLEARANCE * body.leg_length())
            sole = next(sole for sole in motion.soles if sole.leg.name == name)
            lowest = _sole_heights(sole, motion.clip) + (ankle - leg.joints(motion.clip)[2])[:, 2]
            dip = floor + clear - lowest
            ankle = ankle + np.outer(np.maximum(dip, 0.0), UP)
            goal = Goal(leg.bones[-1], np.full(len(clip), weight), ankle)
            # It goes along with the hips, as the rest of the pose does when a step moves those.
            motion = motion.with_goals(goal.attached_to(body.hips, motion.clip))
        return motion


def with_steps_joined(contacts: FootContacts, time_filter: TimeFilter) -> FootContacts:
    """Close the brief gaps in a paw's contacts in which it stays on the floor.

    Hand-keyed paws go back unevenly, and would skid in those.
    """
    free, low = ~contacts.planted, contacts.heights.min(axis=0) < ON_FLOOR
    swings = time_filter.unbroken(lambda x: without_short(x, LONGEST_GAP * time_filter.fps), free)
    stays = time_filter.unbroken(run_means, free, low) == 1
    return replace(contacts, ball=contacts.ball | (free & ~swings & stays))


def _sole_heights(sole: Sole, clip: Clip) -> Array:
    """Return the world height of the lowest point of a paw, (N,)."""
    leg = sole.leg
    flats = ((leg.bones[-1], sole.flat), (leg.toe, sole.toe_flat))
    turns = [
        quat.mul(clip.rotations[:, b], quat.inverse(flat)) for b, flat in flats if b is not None
    ]
    return sole.heights(leg.joints(clip)[2], *turns)


def _stance(body: Body, leg: Limb, floor: float) -> Array:
    """Return where the leg ends at rest, (3,), from the ground under the body, facing -Y."""
    under = body.centre(body.rest)[0] * FLAT + floor * UP
    return quat.unrotate(quat.yaw(body.heading(body.rest)[0]), ball_path(leg, body.rest)[0] - under)
