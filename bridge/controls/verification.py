"""See whether a control rig does what was solved for it."""

from collections.abc import Collection

import numpy as np
from bpy.types import Object

from ...core.anim.clip import Clip
from ...core.controls.mismatch import mismatch
from ...core.controls.rig import ControlRig
from ...core.ik.motion import Motion, keyed_bones
from ...core.math.vec import Array
from ..anim import sampling
from ..rig import constrained_bones

CHECKED_FRAMES = 7


def check_action(
    obj: Object, world: Array, rig: ControlRig, motion: Motion, but: Collection[str] = ()
) -> list[str]:
    """Play a few frames of the assigned action, and return warnings if they miss the motion.

    The joints in `but` are meant to differ.
    """
    clip = motion.clip
    frames = np.unique(np.linspace(0, len(clip) - 1, CHECKED_FRAMES).round().astype(int))
    still = world if motion.object_motion is None else None  # whatever else may move the object
    shown = sampling.read_frames(obj, rig.mechanism.skeleton, clip.start + frames, still)
    bones = {*keyed_bones(rig.skeleton, motion)}
    bones |= {clip.skeleton.names[bone] for bone in motion.body.roles.values()}
    return compare(obj, rig, clip.take(frames), shown, bones - {*but}, motion.body.leg_length())


def compare(
    obj: Object, rig: ControlRig, solved: Clip, shown: Clip, bones: Collection[str], leg: float
) -> list[str]:
    """Return a warning if the `bones` of the whole rig, as `shown`, are not where `solved`.

    Bones that a pose driver corrects are meant to differ. `leg` is a leg's length in world units.
    """
    body = rig.skeleton
    corrected = [
        bone
        for bone, name in enumerate(body.names)
        if any(map(constrained_bones.is_corrective, obj.pose.bones[name].constraints))
    ]
    free = {body.names[each] for bone in corrected for each in (bone, *body.below(bone))}
    found = mismatch(solved, shown, rig.anatomy, set(bones) - free, leg)
    return [found] if found else []
