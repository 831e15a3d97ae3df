"""Compare what a rig does with what was solved for it."""

from collections.abc import Collection

import numpy as np

from ..anim.clip import Clip
from ..errors import listing
from ..math import quat, vec
from .anatomy import Anatomy

# A rig is free to share out twist, and to stretch a little in place of locking a knee.
OFF_PLACE = 0.03  # leg lengths
OFF_LINE = np.radians(10)
OFF_TURN = np.radians(100)


def mismatch(
    solved: Clip, shown: Clip, body: Anatomy, bones: Collection[str], leg: float
) -> str | None:
    """A warning that names the `bones` that stray, parents first. `shown` is of the whole rig."""
    skeleton = solved.skeleton
    ours = [bone for bone in skeleton.order if skeleton.names[bone] in bones]
    joints = [body.skeleton.index(skeleton.names[bone]) for bone in ours]
    theirs, turning = ([table[joint] for joint in joints] for table in (body.bones, body.shown_by))
    wanted, got = solved.rotations[:, ours], shown.rotations[:, theirs]
    along = (skeleton.tails - skeleton.heads)[ours]
    apart = vec.norm(solved.positions[:, ours] - shown.positions[:, theirs]).max(axis=0) / leg
    swung = vec.angle(quat.rotate(wanted, along), quat.rotate(got, along)).max(axis=0)
    turned = quat.difference(wanted, shown.rotations[:, turning]).max(axis=0)
    off = ~((apart <= OFF_PLACE) & (swung <= OFF_LINE) & (turned <= OFF_TURN))
    if not off.any():
        return None
    angle = np.where(turned <= OFF_TURN, swung, turned)[off].max()
    names = [skeleton.names[bone] for bone, strays in zip(ours, off, strict=True) if strays]
    return (
        f"'{skeleton.name}' does not do what was solved: {listing(names, 4)} "
        f"{'is' if len(names) == 1 else 'are'} off by up to {100 * apart[off].max():.0f}% of a leg "
        f"and {np.degrees(angle):.0f}°. Mute the constraints or drivers that hold "
        'them, or name their controls under "controls" in a bone map.'
    )
