"""Make sense of an armature's own clip, as the source of its stack."""

from dataclasses import replace

import numpy as np

from ..analysis.contacts import Footfall, find_plants, footfall
from ..anim.channels import Carrier
from ..anim.clip import Clip
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.time_filter import Timeline
from ..math.vec import Array
from ..rig import stance
from ..rig.body.model import Body
from ..rig.reference import creature_reference, find_reference, stands_at_rest
from ..rig.sole import find_soles, standing_height
from ..settings import FootSettings
from ..steps.foot_ik import slipping


def own_motion(body: Body, clip: Clip, carrier: Carrier | None, settings: FootSettings) -> Motion:
    """`clip` is Z-up, and `carrier` is the part of it that is keyed on the object."""
    clip = replace(clip, skeleton=body.skeleton)
    timeline = stance.timeline_of(body, clip)
    belt = stance.belt_velocity(body, clip, timeline)
    reference = (find_reference if body.arms else creature_reference)(body, clip).turns
    soles = find_soles(body, reference)
    falls = footfall(body, clip, soles, timeline, belt, settings.contact_speed)
    floor = falls.floor
    if body.skeleton.skin and (not body.arms or stands_at_rest(body)):
        standing = standing_height(body, soles)
        floor = standing if floor > standing - settings.contact_height * falls.size else floor
    if belt.any():
        falls = _with_treading(
            body, clip, falls, timeline, belt, floor + settings.contact_height * falls.size / 3
        )

    line = body.skeleton.with_ancestors([body.mover])
    moving = [b for b in line if vec.norm(np.ptp(clip.positions[:, b], axis=0)) > 0.3 * falls.size]
    motion = Motion(
        body=body,
        clip=clip,
        reference=reference,
        timeline=timeline,
        soles=soles,
        plants=find_plants(soles, falls, timeline, floor, settings.contact_height),
        leg_ik=[1.0] * len(soles),
        floor=floor,
        belt=belt,
        driven=frozenset(),
        traveller=-1 if carrier else (*moving, body.mover)[0],
        source_frames=np.arange(len(clip), dtype=float),
        carrier=carrier,
    )
    return replace(motion, belt=_planted_belt(motion)) if belt.any() else motion


def _with_treading(
    body: Body, clip: Clip, falls: Footfall, timeline: Timeline, belt: Array, top: float
) -> Footfall:
    """Hand-keyed feet go back at an uneven speed. Under `top` and with the belt, they are down."""
    speeds = falls.speeds.copy()
    for leg, heights, speed in zip(body.legs, falls.heights, speeds, strict=True):
        share = stance.velocity(timeline, stance.ball_path(leg, clip)) @ belt / (belt @ belt)
        low = np.maximum(heights[1], timeline.following(heights[1])) < top
        treading = low & (share > 0.5) & (share < 2.5)
        if treading.any() and np.mean(speed[1, treading] < 1) < 0.7:
            speed[1, treading] = 0.0
    return replace(falls, speeds=speeds)


def _planted_belt(motion: Motion) -> Array:
    """The belt was only estimated to find the contacts, which now give it exactly."""
    timeline, belt = motion.timeline, motion.belt
    slips = timeline.fps * np.concatenate(
        [
            slipping(timeline, sole, plants, foot.ankle, foot.foot, belt)[plants.steps]
            for sole, plants, foot in zip(motion.soles, motion.plants, motion.feet(), strict=True)
        ]
    )
    if len(slips):  # leaving out feet that skid as they land or lift
        off = vec.norm(slips - np.median(slips, axis=0))
        belt = belt + slips[off <= max(0.08 * vec.norm(belt), np.median(off))].mean(axis=0)
    # A cycle that nearly goes straight ahead or sideways is meant to.
    square = quat.yaw(motion.body.heading(motion.body.rest)[0])
    axis = quat.rotate(square, vec.AXES[vec.nearest_axis(quat.unrotate(square, belt))])
    return axis * (belt @ axis) if vec.angle(axis, belt) < np.radians(2.5) else belt
