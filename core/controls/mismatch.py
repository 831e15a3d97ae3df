"""Compare what a rig does with what was solved for it."""

from collections.abc import Collection

import numpy as np

from ..anim.clip import Clip
from ..errors import listing
from ..math import quat, vec
from .anatomy import Anatomy

# A rig is free to share out twist, and to stretch a little in place of locking a knee.
MAX_OFFSET = 0.03  # leg lengths
MAX_SWING = np.radians(10)  # of a bone's direction
MAX_ROTATION = np.radians(100)  # with twist; more is a flipped bone


def mismatch(
    solved: Clip, shown: Clip, body: Anatomy, bones: Collection[str], leg: float
) -> str | None:
    """Return a warning that names those of `bones` that stray from the solved pose, if any do.

    `shown` is the whole rig as Blender evaluates it, and `leg` is a leg's length in world units.
    """
    skeleton = solved.skeleton
    checked = [bone for bone in skeleton.order if skeleton.names[bone] in bones]
    joints = [body.skeleton.index(skeleton.names[bone]) for bone in checked]
    in_rig, shown_by = ([table[joint] for joint in joints] for table in (body.bones, body.shown_by))
    wanted, got = solved.rotations[:, checked], shown.rotations[:, in_rig]
    along = (skeleton.tails - skeleton.heads)[checked]
    apart = vec.norm(solved.positions[:, checked] - shown.positions[:, in_rig]).max(axis=0) / leg
    swung = vec.angle(quat.rotate(wanted, along), quat.rotate(got, along)).max(axis=0)
    rotated = quat.difference(wanted, shown.rotations[:, shown_by]).max(axis=0)
    off = ~((apart <= MAX_OFFSET) & (swung <= MAX_SWING) & (rotated <= MAX_ROTATION))
    if not off.any():
        return None
    angle = np.where(rotated <= MAX_ROTATION, swung, rotated)[off].max()
    names = [skeleton.names[bone] for bone, strays in zip(checked, off, strict=True) if strays]
    return (
        f"'{skeleton.name}' does not do what was solved: {listing(names, 4)} "
        f"{'is' if len(names) == 1 else 'are'} off by up to {100 * apart[off].max():.0f}% of a leg "
        f"and {np.degrees(angle):.0f}°. Mute the constraints or drivers that hold "
        'them, or name their controls under "controls" in a bone map.'
    )
