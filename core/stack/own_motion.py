"""Make sense of an armature's own clip, as the source of its stack."""

from dataclasses import replace

import numpy as np

from ..analysis.contacts import Footfall, find_foot_contacts, footfall
from ..anim.channels import ObjectMotion
from ..anim.clip import Clip
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.time_filter import TimeFilter
from ..math.vec import Array
from ..rig import stance
from ..rig.body.model import Body
from ..rig.reference import creature_reference, find_reference, stands_at_rest
from ..rig.sole import find_soles, standing_height
from ..settings import FootSettings
from ..steps.foot_ik import slipping


def own_motion(
    body: Body, clip: Clip, object_motion: ObjectMotion | None, settings: FootSettings
) -> Motion:
    """`clip` is Z-up, and `object_motion` is the part of it that is keyed on the object."""
    clip = replace(clip, skeleton=body.skeleton)
    time_filter = stance.time_filter_of(body, clip)
    ground_velocity = stance.find_ground_velocity(body, clip, time_filter)
    reference = (find_reference if body.arms else creature_reference)(body, clip).rotations
    soles = find_soles(body, reference)
    falls = footfall(body, clip, soles, time_filter, ground_velocity, settings.contact_speed)
    floor = falls.floor
    if body.skeleton.skin and (not body.arms or stands_at_rest(body)):
        standing = standing_height(body, soles)
        floor = standing if floor > standing - settings.contact_height * falls.size else floor
    if ground_velocity.any():
        falls = _with_treading(
            body,
            clip,
            falls,
            time_filter,
            ground_velocity,
            floor + settings.contact_height * falls.size / 3,
        )

    line = body.skeleton.with_ancestors([body.mover])
    moving = [b for b in line if vec.norm(np.ptp(clip.positions[:, b], axis=0)) > 0.3 * falls.size]
    motion = Motion(
        body=body,
        clip=clip,
        reference=reference,
        time_filter=time_filter,
        soles=soles,
        foot_contacts=find_foot_contacts(soles, falls, time_filter, floor, settings.contact_height),
        leg_ik=[1.0] * len(soles),
        floor=floor,
        ground_velocity=ground_velocity,
        driven=frozenset(),
        root_motion_bone=-1 if object_motion else (*moving, body.mover)[0],
        source_frames=np.arange(len(clip), dtype=float),
        object_motion=object_motion,
    )
    return (
        replace(motion, ground_velocity=_planted_ground_velocity(motion))
        if ground_velocity.any()
        else motion
    )


def _with_treading(
    body: Body,
    clip: Clip,
    falls: Footfall,
    time_filter: TimeFilter,
    ground_velocity: Array,
    top: float,
) -> Footfall:
    """Hand-keyed feet go back at an uneven speed. Under `top` and with the belt, they are down."""
    speeds = falls.speeds.copy()
    for leg, heights, speed in zip(body.legs, falls.heights, speeds, strict=True):
        share = (
            stance.velocity(time_filter, stance.ball_path(leg, clip))
            @ ground_velocity
            / (ground_velocity @ ground_velocity)
        )
        low = np.maximum(heights[1], time_filter.following(heights[1])) < top
        treading = low & (share > 0.5) & (share < 2.5)
        if treading.any() and np.mean(speed[1, treading] < 1) < 0.7:
            speed[1, treading] = 0.0
    return replace(falls, speeds=speeds)


def _planted_ground_velocity(motion: Motion) -> Array:
    """The belt was only estimated to find the contacts, which now give it exactly."""
    time_filter, ground_velocity = motion.time_filter, motion.ground_velocity
    slips = time_filter.fps * np.concatenate(
        [
            slipping(time_filter, sole, foot_contacts, foot.ankle, foot.foot, ground_velocity)[
                foot_contacts.planted
            ]
            for sole, foot_contacts, foot in zip(
                motion.soles, motion.foot_contacts, motion.feet(), strict=True
            )
        ]
    )
    if len(slips):  # leaving out feet that skid as they land or lift
        off = vec.norm(slips - np.median(slips, axis=0))
        ground_velocity = ground_velocity + slips[
            off <= max(0.08 * vec.norm(ground_velocity), np.median(off))
        ].mean(axis=0)
    # A cycle that nearly goes straight ahead or sideways is meant to.
    square = quat.yaw(motion.body.heading(motion.body.rest)[0])
    axis = quat.rotate(square, vec.AXES[vec.nearest_axis(quat.unrotate(square, ground_velocity))])
    return (
        axis * (ground_velocity @ axis)
        if vec.angle(axis, ground_velocity) < np.radians(2.5)
        else ground_velocity
    )
