"""Turn a change of pose into the keys of a Combine strip that goes between an action and layers."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...core.anim.clip import Clip
from ...core.controls.evaluation import OriginalMotion
from ...core.math import quat, rotation_modes
from ...core.math.vec import Array
from ..anim import actions, keying
from ..anim.actions import Track
from ..anim.own_action import OwnAction
from .control_keys import OwnControls

UNCHANGED = 2e-5  # in a channel's own unit; less is rounding
SAME_ROTATION = 1e-3  # radians

Locals: TypeAlias = Mapping[str, tuple[Array, Array]]  # a location and a quaternion, by bone


def correction_tracks(
    played: OwnAction,
    controls: OwnControls | None,
    wanted: Clip,
    bones: Sequence[str],
    action_frames: Array,
) -> list[Track]:
    """Make the tracks that change what a rig has `played` into the poses of its body in `wanted`.

    Only `bones` of the body differ. `played.keyed` are the curves of the action under the strip,
    which plays these `action_frames`. A channel that it does not key is left alone.
    """
    if controls:
        old, new = (_of_controls(controls, clip) for clip in (controls.clip, wanted))
    else:
        old, new = (_of_bones(played, clip, bones) for clip in (played.clip, wanted))
    tracks, count = [], len(wanted)
    for name, (location, rotation) in new.items():
        bone = played.obj.pose.bones[name]
        channel = rotation_modes.channel(bone.rotation_mode)
        under = np.atleast_2d(actions.values(played.keyed, bone, channel, action_frames))
        corrections = {
            "location": location - old[name][0],
            channel: _turn(
                bone, np.broadcast_to(under, (count, under.shape[1])), old[name][1], rotation
            ),
        }
        for each, values in corrections.items():
            path = bone.path_from_id(each)
            neutral = quat.IDENTITY if each == "rotation_quaternion" else 0.0
            if path in played.keyed and np.abs(values - neutral).max() > UNCHANGED:
                tracks.append(Track(name, path, values))
    return tracks


def _turn(bone: Any, under: Array, old: Array, new: Array) -> Array:
    """Return the channel's values that Combine must put on those `under` it, to make `old` `new`.

    Combine multiplies quaternions, whatever layers follow, and adds the values of other modes.
    """
    mode = bone.rotation_mode
    if mode == "QUATERNION":
        under, change = quat.normalize(under), quat.mul(new, quat.inverse(old))
        turn = quat.mul(quat.inverse(under), quat.mul(change, under))
        return rotation_modes.encode_near(turn, mode, quat.IDENTITY)
    before = rotation_modes.encode_near(np.broadcast_to(old, (len(under), 4)), mode, under)
    # With no layer on the bone, those are the very values, even where others mean the same.
    unlayered = quat.difference(old, rotation_modes.decode(under, mode)) < SAME_ROTATION
    before = np.where(unlayered[:, None], under, before)
    after = rotation_modes.encode_near(np.broadcast_to(new, (len(under), 4)), mode, before)
    return np.subtract(after, before)


def _of_bones(played: OwnAction, clip: Clip, bones: Sequence[str]) -> Locals:
    keyer, found = keying.Keyer(played.obj, played.world, clip.skeleton, clip, None), {}
    for name in bones:
        location, rotation = keyer.bone_tracks(name)
        mode = played.obj.pose.bones[name].rotation_mode
        found[name] = location.values, rotation_modes.decode(rotation.values, mode)
    return found


def _of_controls(controls: OwnControls, clip: Clip) -> Locals:
    rig, frames = controls.rig, np.arange(len(clip), dtype=float)
    before = OriginalMotion(controls.own.clip, None, rig.anatomy, frames)
    values = rig.changes(clip, rig.select((), alone=True, tweaks=False), None, before)[0]
    found = {}
    for column, name in enumerate(values.bones):
        # Where constraints do the moving, the bone's own channels must stay.
        if binding := rig.controls.get(rig.mechanism.skeleton.index(name)):
            location = values.locations[:, column] * bool(binding.position)
            found[name] = (
                location,
                values.rotations[:, column] if binding.rotation else quat.IDENTITY,
            )
    return found
