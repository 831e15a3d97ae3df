"""Analyse an armature's own clip, as the source of its stack."""

from dataclasses import replace

import numpy as np

from ..analysis.contacts import find_foot_contacts, with_treading
from ..analysis.floor import find_footing, rig_floor
from ..analysis.root import LAID_OVER, find_root
from ..anim.channels import ObjectMotion
from ..anim.clip import Clip, without_lead_in
from ..anim.root_path import RootPath
from ..cleanup.clean import clean_up
from ..cleanup.noise import MOVING
from ..cleanup.notice import drift_warnings, with_notes
from ..errors import PosewrightError
from ..ik.foot_goals import feet_of
from ..ik.helper_bones import already_following, find_helper_bones
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.vec import UP, Array
from ..rig import stance
from ..rig.body.creature import find_walker
from ..rig.body.model import Body
from ..rig.palm import palm_length
from ..rig.reference import creature_reference, find_reference, stands_at_rest
from ..rig.sole import find_soles
from ..steps.foot_ik import slip_of
from .recipe import Recipe

TRAVELS = 0.3  # leg lengths that a bone must move to be carrying the travel, and not only sway
SKID = 0.08  # of the ground's speed: a planted foot that differs by more is landing or lifting
NEARLY_SQUARE = np.radians(2.5)  # a cycle this near to straight ahead or sideways is meant to be


def own_motion(clip: Clip, object_motion: ObjectMotion | None, recipe: Recipe) -> Motion:
    """Find the body, floor, contacts and travel of a clip on its own skeleton.

    `object_motion` is the part of the clip that is keyed on the object.
    """
    settings = recipe.feet
    skips = settings.foot_ik and object_motion is None
    body = find_walker(without_lead_in(clip)[0] if skips else clip, recipe.foot_bones)
    _require_z_up(body, clip)
    recorded = clip = body.playing(clip)
    clip, object_motion, notes = _cleaned(body, clip, object_motion, recipe)
    mended = _changed_bones(recorded, clip) if recipe.clean_up.clean_up else frozenset[int]()
    clip = without_lead_in(clip)[0] if skips else clip
    pace = stance.pace_of(body, clip)
    found = find_reference(body, clip, pace) if body.arms else creature_reference(body, clip)
    reference = found.rotations
    soles = find_soles(body, reference)
    rig = rig_floor(body, soles)
    footing = find_footing(
        body, clip, pace, soles, rig, settings.contact_speed, settings.contact_height
    )
    time_filter, velocity, falls = footing.time_filter, footing.ground_velocity, footing.falls
    floor, contact_height = footing.floor, settings.contact_height * falls.size
    if body.skeleton.skin and rig is not None and floor > rig - contact_height:
        floor = rig  # feet that sink a little are to be lifted on to it
    falls = with_treading(body, clip, falls, time_filter, velocity, floor, settings.contact_height)

    line, far = body.skeleton.with_ancestors([body.mover]), TRAVELS * falls.size
    moving = [bone for bone in line if vec.norm(np.ptp(clip.positions[:, bone], axis=0)) > far]
    motion = Motion(
        body=with_notes(
            body, *notes, *drift_warnings(body, clip, falls, time_filter, recipe.clean_up)
        ),
        clip=clip,
        reference=reference,
        time_filter=time_filter,
        soles=soles,
        foot_contacts=find_foot_contacts(soles, falls, time_filter, floor, settings.contact_height),
        foot_ik_weights=[1.0] * len(soles),
        palm_length=palm_length(body),
        floor=floor,
        ground_velocity=velocity,
        driven=mended,
        root_motion_bone=-1 if object_motion else (*moving, body.mover)[0],
        source_frames=np.arange(len(clip), dtype=float),
        object_motion=object_motion,
        helper_bones=_helper_bones(body, clip, recipe),
        root_path=_root_path(body, clip, object_motion, pace),
    )
    if velocity.any():
        return replace(motion, ground_velocity=_planted_ground_velocity(motion))
    return motion


def _cleaned(
    body: Body, clip: Clip, moves: ObjectMotion | None, recipe: Recipe
) -> tuple[Clip, ObjectMotion | None, tuple[str, ...]]:
    """Run Clean Up on a clip, and on the part of it that `moves` the object."""
    carried = clip.with_carrier(moves.rotation, moves.position) if moves else clip
    cleaned, notes = clean_up(body, carried, recipe.clean_up)
    if moves and (carrier := cleaned.carrier):
        moves = ObjectMotion(carrier.rotations[:, 0], carrier.positions[:, 0])
    return replace(cleaned, carrier=clip.carrier), moves, notes


def _changed_bones(before: Clip, after: Clip) -> frozenset[int]:
    """Return the bones that are turned differently from their parents, and so need new keys."""
    turned = quat.difference(before.local()[0], after.local()[0]).max(axis=0) > MOVING
    return frozenset(np.flatnonzero(turned).tolist()) - before.skeleton.constrained


def _root_path(
    body: Body, clip: Clip, moves: ObjectMotion | None, pace: stance.Pace
) -> RootPath | None:
    """Find the action's root, unless that is laid over, and so could not be put back to rest."""
    carried = clip.with_carrier(moves.rotation, moves.position) if moves else clip
    root = find_root(body, carried, pace).path
    if root is None or root.bone is None:
        return root
    return (
        None if vec.angle(quat.rotate(clip.rotations[0, root.bone], UP), UP) > LAID_OVER else root
    )


def _require_z_up(body: Body, clip: Clip) -> None:
    stands = body.skeleton.skin and stands_at_rest(body)  # then it is only lying down
    if body.arms and not stands and (up := stance.find_up(body, clip)) != "Z":
        raise PosewrightError(
            f"The motion of '{clip.skeleton.name}' has {up} up, and warps need Z. Rotate the "
            "armature upright, or retarget the clip first."
        )


def _helper_bones(body: Body, clip: Clip, recipe: Recipe) -> dict[int, int]:
    """Return the user's bone pins, and the IK bones that the clip keeps on its hands and feet.

    Other IK bones keep their keys.
    """
    given = recipe.bone_map.pins
    helpers = find_helper_bones(body, recipe.hands.pin_helpers, given, ())
    kept = already_following(clip, helpers, body.leg_length()) | {*map(clip.skeleton.index, given)}
    return {bone: leader for bone, leader in helpers.items() if bone in kept}


def _planted_ground_velocity(motion: Motion) -> Array:
    """Return the ground's velocity, (3,), as the planted feet give it.

    The motion's own was only an estimate, by which to find those contacts.
    """
    feet = zip(motion.soles, motion.foot_contacts, feet_of(motion), strict=True)
    slips = np.concatenate([slip_of(motion, sole, c, foot)[c.planted] for sole, c, foot in feet])
    slips, velocity = slips * motion.time_filter.fps, motion.ground_velocity
    if len(slips):
        off = vec.norm(slips - np.median(slips, axis=0))
        steady = off <= max(SKID * float(vec.norm(velocity)), float(np.median(off)))
        velocity = velocity + slips[steady].mean(axis=0)
    square = quat.yaw(motion.body.heading(motion.body.rest)[0])
    axis = quat.rotate(square, vec.AXES[vec.nearest_axis(quat.unrotate(square, velocity))])
    return axis * (velocity @ axis) if vec.angle(axis, velocity) < NEARLY_SQUARE else velocity
