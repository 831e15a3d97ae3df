"""Move a clip's travel from the hips to a root bone or the object, or remove it."""

from dataclasses import replace

import numpy as np

from ..anim.channels import Carrier
from ..ik.motion import Motion
from ..math import quat
from ..math.vec import FLAT, LEFT, UP, Array
from ..rig.reference import bearing
from ..settings import RootSettings


def place_travel(motion: Motion, settings: RootSettings, rise: Array | float = 0.0) -> Motion:
    """`rise` is how far the ground has lifted the body, which is part of its travel."""
    if settings.root_motion == "KEEP":
        return motion
    body, clip, skeleton = motion.body, motion.clip, motion.body.skeleton
    path = motion.timeline.trend(body.centre(clip), settings.root_smoothing)
    position = skeleton.origin + (path - skeleton.origin) * FLAT + np.outer(rise, UP)
    turn = quat.identity(len(clip))
    if settings.root_turns:
        left = quat.unrotate(bearing(body, body.rest), LEFT)
        heading = motion.timeline.trend(body.heading(clip)[:, None], settings.root_smoothing)
        turn = quat.yaw(heading[:, 0] - np.arctan2(left[1], left[0]))
    if settings.root_motion == "IN_PLACE":
        return motion.carried(quat.inverse(turn), position, skeleton.origin)

    placed = motion
    if motion.traveller != body.mover:  # or what carried the travel before would do so twice
        now, home = motion.carrier, skeleton.origin
        if now is None:
            now = Carrier(clip.turns[:, motion.traveller], clip.positions[:, motion.traveller])
            home = skeleton.heads[motion.traveller]
        placed = motion.carried(quat.inverse(now.turn), now.position, home)
    root = body.root if settings.root_motion == "ROOT" else None
    if root is None:
        placed = replace(placed, carrier=Carrier(quat.IDENTITY, skeleton.origin))
    placed = placed.carried(turn, skeleton.origin, position, -1 if root is None else root)
    hips = [body.mover, *skeleton.below(body.mover)]
    turns, positions = placed.clip.turns, placed.clip.positions  # copies, so free to change
    turns[:, hips], positions[:, hips] = clip.turns[:, hips], clip.positions[:, hips]
    return replace(placed, driven=placed.driven | {body.mover})
