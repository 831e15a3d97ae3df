"""Sources that move part of a body, a prop, a bone's scale or a face."""

import bpy
import numpy as np
import scenes
from mathutils import Vector

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.scene import builders
from posewright.core.anim.clip import Clip
from posewright.core.anim.skeleton import forward_kinematics
from posewright.core.math import quat
from posewright.services.demo.character import build_character
from support import ACTOR_FIGURE, WALK, about

CYCLE = WALK.take(np.arange(33))
PLAIN = {"body_contact": False}


def gesture(frames, skeleton=ACTOR_FIGURE.skeleton, swings=0.75):
    """Standing, with every part of the upper body swinging. Whole swings make it a cycle."""
    swing = np.sin(np.linspace(0, 2 * np.pi * swings, frames))
    turns = {
        "Spine2": about((1, 0, 0), 10 * swing),
        "Head": about((0, 0, 1), 40 * swing),
        "LeftArm": about((0, 1, 0), -20 + 20 * swing),
        "LeftForeArm": about((0, 1, 0), -80 + 30 * swing),
        "LeftIndex1": about((0, 1, 0), 30 + 30 * swing),
        "RightArm": about((0, 1, 0), -30 + 20 * swing),
    }
    local = {skeleton.index(name): turn for name, turn in turns.items()}
    return Clip(skeleton, *forward_kinematics(skeleton, frames, {}, local_rotations=local), 30.0)


def waver(frames=60, **options):
    clip = gesture(frames, **options)
    rig = builders.build_armature(clip.skeleton)
    builders.key_clip(rig, clip, "Wave")
    return rig


def walking(rig, clip=CYCLE, **settings):
    api.retarget(scenes.actor(clip), rig, **PLAIN | settings)
    return api.apply_stack(rig)


def local(rig, frames, bones):
    """Each bone's rotation from its parent, as Blender evaluates it."""
    parents = [rig.data.bones[name].parent.name for name in bones]
    above, own = (scenes.rotations(scenes.evaluated(rig, frames, b)) for b in (parents, bones))
    return quat.mul(quat.inverse(above), own)


def key(owner, channel, **values):
    """Key values such as f1=0, f33=1, in straight lines."""
    animated = owner.id_data
    path = owner.path_from_id(channel)
    if actions.assigned(animated)[0]:
        actions.remove_curves(actions.assigned(animated)[0], animated, path.__eq__)
    for frame, value in values.items():
        setattr(owner, channel, value)
        owner.keyframe_insert(channel, frame=int(frame[1:]))
    for curve in actions.playing(actions.assigned(animated)[0], animated)[path]:
        for point in curve.keyframe_points:
            point.interpolation = "LINEAR"


def grow(rig, bone, scale):
    key(rig.pose.bones[bone], "scale", f1=(1, 1, 1), f33=scale)


def size(rig, bone, frame):
    """The lengths of the bone's three axes."""
    return np.linalg.norm(scenes.evaluated(rig, [frame], [bone])[0, 0, :3, :3], axis=0)


def add_shapes(rig, *shapes):
    mesh = next(each for each in rig.children if each.type == "MESH")
    mesh.shape_key_add(name="Basis")
    for number, name in enumerate(shapes):
        block = mesh.shape_key_add(name=name)
        block.data[number].co.z += 0.05
        block.value = 0.0
    return mesh.data.shape_keys.key_blocks


def talker():
    rig = build_character(ACTOR_FIGURE)
    builders.key_clip(rig, CYCLE, "Talk")
    blocks = add_shapes(rig, "face:JawOpen", "Smile.L", "Heavy")
    key(blocks["face:JawOpen"], "value", f1=0, f33=1)
    key(blocks["Smile.L"], "value", f1=0.8, f33=0)
    key(blocks["Heavy"], "value", f1=0, f33=0)
    return rig


def face(blocks, frame):
    scenes.go_to(frame)
    return [block.value for block in blocks[1:]]


def add_bone(rig, name, parent, head):
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    bone = rig.data.edit_bones.new(name)
    bone.head, bone.tail = head, Vector(head) + Vector((0, -0.2, 0))
    bone.parent = rig.data.edit_bones.get(parent or "")
    bpy.ops.object.mode_set(mode="OBJECT")
