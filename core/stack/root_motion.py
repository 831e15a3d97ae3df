"""Move a clip's travel from the hips to a root bone or the object, or remove it."""

from dataclasses import replace

import numpy as np

from ..anim.channels import ObjectMotion
from ..ik.motion import Motion
from ..math import quat
from ..math.vec import FLAT, LEFT, UP, Array
from ..rig.reference import bearing
from ..settings import RootSettings


def place_travel(motion: Motion, settings: RootSettings, rise: Array | None = None) -> Motion:
    """Put the travel where the settings say. Unless it is removed, the body stays as it was.

    `rise`, (F,), is how far the ground has lifted the body, which is part of its travel.
    """
    if settings.root_motion == "KEEP":
        return motion
    body, clip, skeleton = motion.body, motion.clip, motion.body.skeleton
    path = motion.time_filter.trend(body.centre(clip), settings.root_smoothing)
    position = skeleton.origin + (path - skeleton.origin) * FLAT
    if rise is not None:
        position += np.outer(rise, UP)
    yaw = quat.identity(len(clip))
    if settings.root_turns:
        left = quat.unrotate(bearing(body, body.rest), LEFT)
        heading = motion.time_filter.trend(body.heading(clip)[:, None], settings.root_smoothing)
        yaw = quat.yaw(heading[:, 0] - np.arctan2(left[1], left[0]))
    if settings.root_motion == "IN_PLACE":
        return motion.carried(quat.inverse(yaw), position, skeleton.origin)

    placed = motion
    if motion.root_motion_bone != body.mover:  # or what carried the travel before would do so twice
        now, home = motion.object_motion, skeleton.origin
        if now is None:
            bone = motion.root_motion_bone
            now = ObjectMotion(clip.rotations[:, bone], clip.positions[:, bone])
            home = skeleton.heads[bone]
        placed = motion.carried(quat.inverse(now.rotation), now.position, home)
    root = body.root if settings.root_motion == "ROOT" else None
    if root is None:
        placed = replace(placed, object_motion=ObjectMotion(quat.IDENTITY, skeleton.origin))
    placed = placed.carried(yaw, skeleton.origin, position, -1 if root is None else root)
    hips = [body.mover, *skeleton.below(body.mover)]
    rotations, positions = placed.clip.rotations, placed.clip.positions  # copies, so free to change
    rotations[:, hips], positions[:, hips] = clip.rotations[:, hips], clip.positions[:, hips]
    return replace(placed, driven=placed.driven | {body.mover})
