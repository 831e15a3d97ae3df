"""Make the previews of poses and snippets."""

from contextlib import suppress
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.poses import assets
from ...bridge.poses.previews import render_preview
from ...bridge.poses.values import visiting
from ...bridge.rig import armature
from ...core.errors import PosewrightError
from ...core.math import quat, vec
from ...core.math.vec import Array
from ...core.poses.model import Pose
from ...core.rig.body.find import find_body
from .apply import PoseBlend
from .fitting import ApplyOptions
from .rigs import require_posable
from .storage import AnyPose, change, load


def render_preview_again(rig: Object, pose: AnyPose, own_frame: bool = True) -> None:
    """Render the pose on the rig, on the frame that it was made on or else on the current one."""
    with visiting() as visit:
        if own_frame:
            visit(load(pose, require_posable(rig)).start)
        blend = PoseBlend(rig, pose, ApplyOptions(bones=rig.pose.bones.keys()))
        with blend.applier.shown():
            picture = render_preview(rig, blend.report.bones, _facing(rig))
    change(pose, lambda action: assets.write_preview(action.preview_ensure(), picture))


def render_thumbnail(rig: Object, pose: Pose) -> Array:
    """Render the rig as it is now, framed on the pose's bones, as packed RGBA pixels."""
    return render_preview(
        rig, [name for name in pose.bones if name in rig.pose.bones], _facing(rig)
    )


def _facing(rig: Object) -> Array:
    """Return the world direction that the rig faces now, or -Y if no body is found in it."""
    with suppress(PosewrightError):
        body = find_body(armature.read_skeleton(rig, skin=False))
        bpy.context.view_layer.update()
        heads = [(rig.matrix_world @ rig.pose.bones[name].head)[:] for name in body.skeleton.names]
        now = replace(body.rest, positions=np.array([heads]))
        return quat.rotate(quat.yaw(body.heading(now)[0]), vec.FORWARD)
    return vec.FORWARD
