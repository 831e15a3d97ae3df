"""Move a clip's travel from the hips to a root bone or the object, or remove it."""

from dataclasses import replace

import numpy as np

from ..anim.channels import ObjectMotion
from ..anim.root_path import RootPath
from ..ik.motion import Motion
from ..math import quat, vec
from ..math.vec import Array
from ..settings import RootSettings
from .root_trajectory import root_trajectory

NEAR_START = 0.3  # leg lengths; the hips of a body that leans or crouches are as far from rest


def place_travel(motion: Motion, settings: RootSettings, rise: Array | None = None) -> Motion:
    """Put the travel where the settings say. Unless it is removed, the body stays as it was.

    `rise`, (F,), is how far the ground has lifted the body, which is part of its travel.
    """
    if settings.root_motion == "KEEP":
        return motion
    path = root_trajectory(motion, settings, np.zeros(len(motion.clip)) if rise is None else rise)
    if settings.root_motion != "IN_PLACE":
        return _rooted(motion, path, motion.body.root if settings.root_motion == "ROOT" else None)
    back = quat.inverse(path.rotation), path.position, motion.body.skeleton.origin
    if path.bone is None or motion.root_motion_bone < 0:
        return motion.carried(*back)
    # The root bone of a rig's own action may have only some of the travel, and the hips the rest.
    return _rooted(motion, path, path.bone).carried(*back, path.bone)


def root_warnings(motion: Motion, settings: RootSettings) -> list[str]:
    """Warn if the source's root was asked for, and the motion has none."""
    if settings.root_motion == "KEEP" or settings.root_source != "ROOT" or motion.root_path:
        return []
    return [
        "The root follows the body, as there is no source's root to copy: the source has none, or "
        "Travel, a sequence or motion matching has replaced it. Set Root Motion > From to "
        "Automatic."
    ]


def loop_start_warnings(loop: Motion, take: Motion, retargeted: bool) -> list[str]:
    """Warn if a loop that was cut from a take starts far from where the character stands."""
    body = loop.body

    def away(motion: Motion) -> float:
        gap = body.centre(motion.clip)[0] - body.centre(body.rest)[0]
        return float(vec.norm(gap * vec.FLAT)) / body.leg_length()

    if away(loop) < NEAR_START:
        return []
    mend = "Keep Start (--keep-start)"
    if retargeted and away(take) >= NEAR_START:
        mend += " and Start at Character (--start-at-character)"
    return [
        f"The loop starts {away(loop):.1f} leg lengths from where the character stands, and so "
        f"does its root motion. For a game, switch on {mend}."
    ]


def _rooted(motion: Motion, path: RootPath, root: int | None) -> Motion:
    """Put the path on the bone `root`, or with None on the object, and leave the body as it is."""
    body, clip, skeleton = motion.body, motion.clip, motion.body.skeleton
    # What carried the travel before goes back to rest, or it would do so twice.
    placed, carriers = motion, {motion.root_motion_bone} - {body.mover}
    if (moves := motion.object_motion) is not None and -1 in carriers:
        placed = placed.carried(quat.inverse(moves.rotation), moves.position, skeleton.origin)
    if path.bone is not None:
        carriers |= {*skeleton.with_ancestors([path.bone])}
    for bone in (bone for bone in skeleton.order if bone in carriers):
        rotation, position = placed.clip.rotations[:, bone], placed.clip.positions[:, bone]
        placed = placed.carried(quat.inverse(rotation), position, skeleton.heads[bone], bone)

    if root is None:
        placed = replace(placed, object_motion=ObjectMotion(quat.IDENTITY, skeleton.origin))
    to = path.rotation, skeleton.origin, path.position
    placed = placed.carried(*to, -1 if root is None else root)
    hips = [body.mover, *skeleton.below(body.mover)]
    rotations, positions = placed.clip.rotations, placed.clip.positions  # copies, so free to change
    rotations[:, hips], positions[:, hips] = clip.rotations[:, hips], clip.positions[:, hips]
    return replace(placed, driven=placed.driven | {body.mover})
