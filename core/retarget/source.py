"""Analyse a source clip: its body, up axis, reference pose, floor and contacts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..analysis.contacts import FootContacts, find_foot_contacts, hover, with_treading
from ..analysis.floor import find_footing, rig_floor
from ..analysis.root import ON_FLOOR, Rooting, find_root
from ..anim.clip import Clip, without_lead_in
from ..cleanup.clean import clean_up
from ..cleanup.notice import drift_warnings, with_notes
from ..errors import PosewrightError
from ..math import quat, vec
from ..math.time_filter import TimeFilter
from ..math.vec import UP, Array
from ..rig import stance
from ..rig.body.model import Body
from ..rig.body.partial import find_humanoid
from ..rig.reference import Reference, find_reference, matching_pose, stands_at_rest
from ..rig.sole import Sole, find_soles
from .options import RetargetOptions

LENGTH_SAMPLES = 50  # poses over which a limb's length is averaged, as a capture's may vary
# In leg lengths. A game's clip that is this near to its rig's floor or legs was made with those.
SAME_FLOOR, SAME_LEG = 0.04, 0.03


@dataclass(frozen=True, eq=False)
class Source:
    """A source clip, upright and on its floor, with all that was found of it."""

    body: Body
    clip: Clip  # Z-up
    origin: Array  # (3,) of its object
    up: str  # the axis that was up as it was recorded
    turn: Array  # (4,) the rotation that stood the recorded clip upright
    held: int  # leading calibration frames that were replaced
    hover: Array | None  # (F,) how far it has been lowered on each frame
    reference: Reference
    time_filter: TimeFilter
    ground_velocity: Array
    soles: list[Sole]
    foot_contacts: list[FootContacts]
    floor: float
    rooting: Rooting

    @cached_property
    def metrics(self) -> "SourceMetrics":
        poses, arms = self.clip.sampled(LENGTH_SAMPLES), self.body.arms
        depth = np.mean([sole.depth for sole in self.soles])
        arm = np.mean([limb.length(poses) for limb in arms]) if arms else 1.0
        leg, at_rest = self.body.leg_length(poses), self.body.leg_length()
        if self.rooting.shared and abs(leg / at_rest - 1) < SAME_LEG:
            leg = at_rest
        sizes = (np.array([x]) for x in (self.floor, depth, leg, arm))
        return SourceMetrics(self.reference.rotations[None], self.origin[None], *sizes)


@dataclass(frozen=True, eq=False)
class SourceMetrics:
    """What was learnt from a whole clip. The leading axis has one item, or one for each pose."""

    reference: Array  # (N, B, 4) from rest to the pose in which the two bodies match
    origin: Array  # (N, 3)
    floor: Array  # (N,) its height
    depth: Array  # (N,) from the ankles down to the soles
    leg: Array  # (N,) their lengths
    arm: Array

    def take(self, rows: Array) -> "SourceMetrics":
        return SourceMetrics(*(each[rows] for each in vars(self).values()))


def left_of(facing: str) -> Array | None:
    """Return the left, (3,), of a body that faces along the named axis, or None for "AUTO"."""
    return None if facing == "AUTO" else vec.cross(UP, vec.AXES[facing])


def analyse_source(clip: Clip, options: RetargetOptions, animal: Body | None = None) -> Source:
    """Find the body, up axis, reference pose, floor and contacts of a source clip.

    If the body of an `animal` is given, that stands at rest, and its motion is Z-up.
    """
    settings, parts, fps = options.retarget, options.bone_map.parts("source"), options.fps
    recorded, skeleton = clip, clip.skeleton
    clip = without_lead_in(clip)[0] if settings.skip_t_pose else clip
    body = animal or find_humanoid(skeleton, clip, given=parts)
    authored = body.skeleton.skin is not None and (bool(animal) or stands_at_rest(body))
    up, gap = settings.source_up, None
    if up == "AUTO":
        up = (
            "Z"
            if authored or animal or skeleton.declared
            else stance.find_up(body, body.playing(clip))
        )
    upright = quat.between(vec.AXES[up], UP)
    clip, notes = clean_up(body, recorded.rotated(upright), options.clean_up)
    clip, held = without_lead_in(clip) if settings.skip_t_pose else (clip, 0)
    if fps:  # only now, or the jump out of a T-pose would be smeared over several frames
        unsampled, clip = clip, clip.resampled(fps)
        if len(clip) != len(unsampled):
            clip = _still_looping(body, unsampled, clip)
    if settings.source_facing != "AUTO" and not animal:
        body = find_humanoid(skeleton, clip, left_of(settings.source_facing), parts)
    placed = body.playing(clip)
    clip = replace(placed, carrier=None)

    pace = stance.pace_of(body, clip)
    rooting = find_root(body, placed, pace, upright)
    # What is measured of a game's clip comes from its rig, so that it is the same for all of them.
    of_set = rooting.shares_ends and stands_at_rest(body)
    reference = (
        matching_pose(body, body.rest) if animal else find_reference(body, clip, pace, of_set)
    )
    soles = find_soles(body, reference.rotations)
    rig = rig_floor(body, soles) if up == "Z" else None
    footing = find_footing(
        body, clip, pace, soles, rig, options.contact_speed, options.contact_height
    )
    time_filter, falls, floor = footing.time_filter, footing.falls, footing.floor
    if settings.use_source_floor:
        floor = settings.source_floor
    elif of_set and rig is not None and abs(floor - rig) < SAME_FLOOR * falls.size:
        floor = rig
    elif footing.from_feet and (gap := hover(body, clip, falls, time_filter, floor)) is not None:
        clip = replace(clip, positions=clip.positions - gap[:, None, None] * UP)
        falls = replace(falls, heights=falls.heights - gap)
    level = floor, options.contact_height
    falls = with_treading(body, clip, falls, time_filter, footing.ground_velocity, *level)
    foot_contacts = find_foot_contacts(soles, falls, time_filter, *level)

    if settings.reference == "REST":
        reference = matching_pose(body, body.rest)
    elif settings.reference == "FRAME":
        reference = matching_pose(body, body.playing(_frame(recorded, settings.reference_frame)))
    origin = quat.rotate(upright, body.skeleton.origin)
    found = reference, time_filter, footing.ground_velocity, soles, foot_contacts, floor
    if rooting.path and placed.carrier:
        # An object that moves has no height at rest, so its root's counts from the floor.
        start = rooting.home.point[2]
        base = start if abs(start - floor) < ON_FLOOR * body.leg_length() else floor
        path = rooting.path.carried(quat.IDENTITY, base * UP, origin * UP)
        rooting = replace(rooting, path=path)
    body = with_notes(
        body, *notes, *drift_warnings(body, clip, falls, time_filter, options.clean_up)
    )
    return Source(body, clip, origin, up, upright, held, gap, *found, rooting)


def _still_looping(body: Body, recorded: Clip, resampled: Clip) -> Clip:
    """Resample a clip that loops as a whole cycle. Any other comes back as `resampled`.

    A gap between its ends that is small at its own rate would be a hitch at a higher one.
    """
    played = body.playing(recorded)
    if (period := stance.loop_of(body, played)) is None:
        return resampled
    cycle = recorded.take(np.arange(period + 1) % period)
    centre = TimeFilter(recorded.fps, period).diff(body.centre(played))
    for each in filter(None, (cycle, cycle.carrier)):
        each.positions[-1] += centre[:period].sum(axis=0) * vec.FLAT
    count = len(resampled)
    steps = count - 1 if period < len(recorded) else count  # with no frame that repeats the first
    return replace(cycle.at(np.arange(count) * period / steps), fps=resampled.fps)


def _frame(clip: Clip, frame: int) -> Clip:
    if not 0 <= frame - clip.start < len(clip):
        raise PosewrightError(
            f"Reference frame {frame} is outside the motion of '{clip.skeleton.name}'. "
            f"Pick one from {clip.start} to {clip.start + len(clip) - 1}."
        )
    return clip.take(np.array([frame - clip.start]))
