"""See whether a control rig does what was solved for it."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ...core.anim.clip import Clip
from ...core.controls.mismatch import mismatch
from ...core.controls.rig import ControlRig
from ...core.controls.tears import tear
from ...core.errors import PosewrightError
from ...core.ik.motion import Motion, keyed_bones
from ...core.math.vec import Array
from ..anim import actions, sampling
from ..anim.actions import Track
from ..rig import constrained_bones
from .switches import switch_tracks

CHECKED_FRAMES = 7


def check_action(
    obj: Object, world: Array, rig: ControlRig, motion: Motion, but: Collection[str] = ()
) -> list[str]:
    """Play a few frames of the assigned action, and return warnings if they miss the motion.

    The joints in `but` are meant to differ.
    """
    clip = motion.clip
    frames = _checked_frames(clip)
    still = world if motion.object_motion is None else None  # whatever else may move the object
    shown = sampling.read_frames(obj, rig.mechanism.skeleton, clip.start + frames, still)
    bones = _solved_bones(rig, motion) - {*but}
    return compare(obj, rig, clip.take(frames), shown, bones, motion.body.leg_length())


def require_whole(
    obj: Object, world: Array, rig: ControlRig, motion: Motion, tracks: Sequence[Track]
) -> None:
    """Try a few frames of these tracks on the rig, and refuse them if they tear it apart."""
    clip, mechanism = motion.clip, rig.mechanism
    frames = _checked_frames(clip)
    paths = {track.data_path for track in tracks}
    # An earlier result may have left the other switches elsewhere.
    kept = [track for track in switch_tracks(mechanism.switches) if track.data_path not in paths]
    few = [
        replace(t, values=t.values[frames.clip(max=len(t.values) - 1)]) for t in (*kept, *tracks)
    ]
    still = world if motion.object_motion is None else None
    with ExitStack() as undo:
        if obj.animation_data is None:
            undo.callback(obj.animation_data_clear)
        action = actions.new("Posewright trial", obj)
        undo.callback(bpy.data.actions.remove, action)
        actions.write(action, obj, few, 0)
        for curve in actions.curves(action, obj):  # on their own frames, as other objects may move
            keys = actions.keys_of(curve)
            keys[:, 0] = clip.start + frames
            curve.keyframe_points.foreach_set("co", keys.ravel())
        shown = sampling.read_frames(obj, mechanism.skeleton, clip.start + frames, still, action)
    bones = _solved_bones(rig, motion) - _corrected(obj, rig)
    hips = clip.skeleton.names[motion.body.hips]
    if found := tear(clip.take(frames), shown, rig, bones, hips, motion.body.leg_length()):
        raise PosewrightError(found)


def _checked_frames(clip: Clip) -> Array:
    return np.unique(np.linspace(0, len(clip) - 1, CHECKED_FRAMES).round().astype(int))


def _solved_bones(rig: ControlRig, motion: Motion) -> set[str]:
    roles = {motion.clip.skeleton.names[bone] for bone in motion.body.roles.values()}
    return roles | {*keyed_bones(rig.skeleton, motion)}


def compare(
    obj: Object, rig: ControlRig, solved: Clip, shown: Clip, bones: Collection[str], leg: float
) -> list[str]:
    """Return a warning if the `bones` of the whole rig, as `shown`, are not where `solved`.

    Bones that a pose driver corrects are meant to differ. `leg` is a leg's length in world units.
    """
    found = mismatch(solved, shown, rig.anatomy, set(bones) - _corrected(obj, rig), leg)
    return [found] if found else []


def _corrected(obj: Object, rig: ControlRig) -> set[str]:
    """Name the joints that a pose driver corrects, and those that they carry."""
    body = rig.skeleton
    corrected = [
        bone
        for bone, name in enumerate(body.names)
        if any(map(constrained_bones.is_corrective, obj.pose.bones[name].constraints))
    ]
    return {body.names[each] for bone in corrected for each in (bone, *body.below(bone))}
