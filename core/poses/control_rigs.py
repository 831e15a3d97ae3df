"""Convert between poses of a control rig's body and poses of its controls."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ..anim.channels import ObjectMotion, to_local
from ..anim.clip import Clip
from ..controls.evaluation import OriginalMotion
from ..controls.mechanism import Switch
from ..controls.rig import ControlRig
from ..math import quat
from .model import Pose, Values
from .transfer import as_clip

LOCATION_DECIMALS = 7  # so that rounding error is not saved as a move


def body_pose(clip: Clip, bones: Collection[str], scale: float) -> Pose:
    """Return the channels that would pose these bones as `clip` does if they had no constraints.

    `scale` is that of the rig's object.
    """
    skeleton, values = clip.skeleton, {}
    for name in bones:
        local = to_local(
            skeleton, clip, ObjectMotion(quat.IDENTITY, skeleton.origin), skeleton.index(name)
        )
        values[name] = {".location": local.location / scale, ".rotation_quaternion": local.rotation}
    return Pose(values, skeleton=skeleton, scale=scale)


def posed_body(rig: ControlRig, pose: Pose, now: Clip) -> Clip:
    """Return the body in `pose`, as a clip in world space.

    Bones that the pose lacks bend as they do in `now`, which is one frame of the whole rig.
    """
    others = [name for name in rig.skeleton.names if name not in pose.bones]
    held = body_pose(rig.anatomy.clip(now), others, pose.scale)
    loose = replace(rig.skeleton, connected=frozenset())  # IK may have stretched a limb
    return as_clip(replace(pose, bones={**held.bones, **pose.bones}), loose, now.fps)


def control_pose(rig: ControlRig, pose: Pose, now: Clip, thrown: Mapping[Switch, float]) -> Pose:
    """Put the body's `pose` on the controls, with the switches set as `thrown` says."""
    clip = posed_body(rig, pose, now)
    selection = rig.select({*pose.bones, *rig.switched(thrown)}, alone=True)
    original = OriginalMotion(now, None, rig.anatomy, np.zeros(len(clip)))
    values, moved, rotated = rig.changes(clip, selection, None, original)
    reset = {*values.scales, *(rig.mechanism.skeleton.names[bone] for bone in selection.controls)}
    bones: dict[str, Values] = {}
    for column in np.flatnonzero(moved | rotated | np.isin(values.bones, list(values.scales))):
        name = values.bones[column]
        scale = values.scales.get(name, np.ones(len(clip)))
        bones[name] = {".scale": np.outer(scale, np.ones(3))} if name in reset else {}
        if moved[column]:
            bones[name][".location"] = values.locations[:, column].round(LOCATION_DECIMALS)
        if rotated[column]:
            bones[name][".rotation_quaternion"] = quat.continuous(values.rotations[:, column])
    for switch, value in thrown.items():
        bones.setdefault(switch.bone, {})[switch.path] = np.full((len(clip), 1), value)
    return replace(pose, bones=bones, skeleton=rig.mechanism.skeleton)
