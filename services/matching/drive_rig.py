"""Show live poses on a rig, and put the scene back afterwards.

Only the values of channels are set, over whatever an action or the NLA has given them, as when a
bone is posed by hand. Nothing here holds on to Blender data, which may be deleted at any time.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene
from mathutils import Matrix

from ...bridge.anim import pose_state
from ...bridge.anim.follow import PoseWriter
from ...bridge.controls import switches
from ...bridge.rig import armature
from ...bridge.system import bulk
from ...core.anim.clip import Clip
from ...core.anim.rest_pose import on_rig
from ...core.controls.mechanism import Switch
from ...core.follow.crowd import CrowdChannels
from ...core.ik.motion import Motion, keyed_bones
from ...core.matching.live_channels import LiveChannels
from ...core.math import affine, quat
from ...core.math.vec import Array
from ...core.rig.body.model import Body
from ..stack.solve import Character


def found(collection: Any, uid: int) -> Any:
    """Return the item of one of `bpy.data`'s collections that has this session_uid, or None."""
    return next((each for each in collection if each.session_uid == uid), None)


def shown_place(target: Object, body: Body) -> tuple[Array, float]:
    """Return the point between the hip joints, (3,), and the heading, as the rig is shown now."""
    shown = target.evaluated_get(bpy.context.evaluated_depsgraph_get())
    skeleton, positions = body.skeleton, body.skeleton.heads.copy()
    real = [bone for bone in skeleton.order if bone not in skeleton.stand_ins]
    heads = np.array([shown.pose.bones[skeleton.names[bone]].head for bone in real])
    heads = affine.transform(np.array(shown.matrix_world), heads)
    # Stand-in bones go along with the real ones, as one rigid body.
    middle, rest_middle = heads.mean(axis=0), positions[real].mean(axis=0)
    (x, y), (rest_x, rest_y) = (heads - middle).T[:2], (positions[real] - rest_middle).T[:2]
    yaw = quat.yaw(np.arctan2(rest_x @ y - rest_y @ x, rest_x @ x + rest_y @ y))
    positions = middle + quat.rotate(yaw, positions - rest_middle)
    positions[real] = heads
    pose = replace(body.rest, positions=positions[None])
    return body.centre(pose)[0], float(body.heading(pose)[0])


class LiveRig:
    """Poses a character, or its controls, as single frames of a `motion` are."""

    def __init__(self, character: Character, motion: Motion) -> None:
        target, self._world, self._controls = character.obj, character.world, character.controls
        self.switches: Sequence[Switch] = ()
        if self._controls:
            self._selection = self._controls.select(keyed_bones(character.rig, motion))
            names = self._controls.mechanism.skeleton.names
            self._bones = [names[bone] for bone in self._selection.controls]
            self.switches = self._selection.switches
        else:
            axes = armature.location_axes(target, character.rig, self._world)
            self._plain = LiveChannels(character.rig, motion, armature.hinged_bones(target), axes)
            self._bones = self._plain.bones
        self._rig, self._writer = character.rig, PoseWriter(target, self._bones)

    def fits(self, target: Object) -> bool:
        """Tell whether the armature still has the bones that it had."""
        return target.mode != "EDIT" and len(target.pose.bones) == self._writer.count

    def show(self, target: Object, pose: Clip) -> None:
        """Set the channels. Blender evaluates them before it next draws."""
        pose, scales = on_rig(pose, self._rig), np.ones((1, len(self._bones), 1))
        if self._controls:
            values = self._controls.values(pose, self._selection)
            locations, rotations = values.locations, values.rotations
            for name, scale in values.scales.items():
                scales[:, self._bones.index(name), 0] = scale
        else:
            locations, rotations = self._plain.of(pose)
        for each in self.switches:
            switches.put(target, each.bone, each.name, each.value)
        if not np.allclose(np.array(target.matrix_world), self._world, atol=1e-5):
            target.matrix_world = Matrix(self._world.tolist())  # as its keys have moved it
        self._writer.write([target], CrowdChannels(locations, rotations, scales, np.zeros(1)))
        target.update_tag(refresh={"DATA"})


class SceneMemory:
    """The frame, and the transforms of the rig and of all that a change of frame would move."""

    def __init__(self, scene: Scene, target: Object, set_switches: Sequence[Switch]) -> None:
        self._scene, self._frame = scene.session_uid, (scene.frame_current, scene.frame_subframe)
        self._rig = target.session_uid
        self._switches = [
            (s.bone, s.name, switches.get(target, s.bone, s.name)) for s in set_switches
        ]
        self._objects = {
            obj.session_uid: (pose_state.capture(obj), _bone_channels(obj))
            for obj in scene.objects
            if obj == target or obj.animation_data
        }

    def restore(self) -> None:
        """Put back as much as still exists."""
        scene = found(bpy.data.scenes, self._scene)
        if scene and (scene.frame_current, scene.frame_subframe) != self._frame:
            scene.frame_set(self._frame[0], subframe=self._frame[1])
        for obj in (each for each in bpy.data.objects if each.session_uid in self._objects):
            own, bones = self._objects[obj.session_uid]
            if pose_state.capture(obj) != own:
                pose_state.restore(obj, own)
            for name, now in _bone_channels(obj).items():
                if name in bones and now.shape == bones[name].shape and (now != bones[name]).any():
                    obj.pose.bones.foreach_set(name, bones[name].astype(np.float32).reshape(-1))
                    obj.update_tag(refresh={"DATA"})
            for bone, name, value in self._switches if obj.session_uid == self._rig else ():
                if value is not None:
                    switches.put(obj, bone, name, value)


def _bone_channels(obj: Object) -> dict[str, Array]:
    channels = pose_state.REST.items() if obj.pose else ()
    return {name: bulk.read_floats(obj.pose.bones, name, len(rest)) for name, rest in channels}
