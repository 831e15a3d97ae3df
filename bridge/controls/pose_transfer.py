"""Carry poses to and from control rigs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton
from ...core.controls.settings import ControlSettings
from ...core.math import affine
from ...core.poses import control_rigs
from ...core.poses.model import Pose
from ...core.poses.transfer import transfer
from ...core.rig.body.find import find_body
from ..anim import actions, pose_state, sampling
from ..poses.applier import PoseApplier
from ..rig import armature, constrained_bones
from . import verification
from .rig_reader import RigReader, read_rig


def retargeted(
    pose: Pose, source: Skeleton, obj: Object, settings: ControlSettings, given: Mapping[str, str]
) -> tuple[Pose, list[str] | None]:
    """Retarget a pose that was made on `source` to the rig `obj`.

    Returns a pose of its controls and any warnings, or if it has none a pose of its bones and None.
    """
    whole, world = armature.read_skeleton(obj), np.array(obj.matrix_world)
    scale, fps = affine.scale_of(world), sampling.scene_fps()
    reader = RigReader(obj, whole, world, settings) if whole.constrained or given else None
    rig = reader.rig([{}], given) if reader else None
    if reader is None or rig is None:
        return transfer(pose, source, whole, scale, fps), None

    body = transfer(pose, source, rig.skeleton, scale, fps)
    used = {s for s in reader.switches if not body.bones.keys().isdisjoint(rig.switched([s]))}
    limbs = {s.bone for s in used if rig.is_rigify}  # it has each limb's switches on one bone
    thrown = reader.limb_switches(keep=True).items()
    overrides = {s: value for s, value in thrown if s in used or s.bone in limbs}
    if any(overrides.get(each, each.value) != each.value for each in reader.switches):
        rig = reader.rig([overrides], given) or rig
    with stand_in(obj) as copy:
        now = _evaluated(copy, whole)
        found = control_rigs.control_pose(rig, body, now, overrides)
        PoseApplier(copy, found.first_frame(), obey_locks=False).show(1.0)
        shown = _evaluated(copy, whole)
    solved = control_rigs.posed_body(rig, body.first_frame(), now)
    leg = find_body(rig.skeleton).leg_length()
    return found, verification.compare(obj, rig, solved, shown, body.bones, leg)


def of_body(pose: Pose, obj: Object) -> Pose:
    """Turn a pose of the controls of `obj` into the pose that they give its body.

    Any other pose is returned as it is.
    """
    if not constrained_bones.overruled_bones(obj):
        return pose
    whole, world = armature.read_skeleton(obj), np.array(obj.matrix_world)
    if read_rig(obj, whole, world) is None:
        return pose
    with stand_in(obj) as copy:
        pose_state.clear_pose(copy)
        frames = []
        for frame in range(len(pose)):
            bones = pose.frame(frame).bones
            PoseApplier(copy, Pose(bones, orders=pose.orders), obey_locks=False).show(1.0)
            frames.append(_evaluated(copy, whole))
        # The pose may have set the switches, which decide whether its controls count.
        rig = RigReader(copy, whole, world).rig([{}], {})
    if rig is None or not (posed := rig.leaders(pose.bones)):
        return pose
    rotations = np.concatenate([each.rotations for each in frames])
    positions = np.concatenate([each.positions for each in frames])
    clip = rig.anatomy.clip(replace(frames[0], rotations=rotations, positions=positions))
    return replace(control_rigs.body_pose(clip, posed, affine.scale_of(world)), start=pose.start)


@contextmanager
def stand_in(obj: Object) -> Iterator[Object]:
    """Give a temporary copy of the rig, in the same pose, that no keys move."""
    copy: Any = obj.copy()
    try:
        if copy.animation_data:
            copy.animation_data.use_tweak_mode = copy.animation_data.use_nla = False
            actions.assign(copy, None)
        yield copy
    finally:
        bpy.data.objects.remove(copy)


def _evaluated(obj: Object, whole: Skeleton) -> Clip:
    frame = np.array([bpy.context.scene.frame_current])
    return sampling.read_frames(obj, whole, frame, np.array(obj.matrix_world))
