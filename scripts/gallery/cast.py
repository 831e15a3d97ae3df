"""Characters, clips and measurements that several pictures use."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import beasts
import bpy
import numpy as np
from bpy.types import Object

from ...bridge.scene import builders
from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton, forward_kinematics
from ...core.math import quat, vec
from ...core.math.vec import Array
from ...services.demo.character import build_character
from ...services.demo.figure import ACTOR, CAST, Build, make_figure
from ...services.demo.walk import make_walk
from .stage import BLUE

LANKY, BRUTE, SPROUT = CAST
HERO = replace(ACTOR, name="Hero", convention="blender", root=True, girth=1.15, colour=BLUE)
FIGURE = make_figure(ACTOR)


def character(build: Build = HERO) -> Object:
    return build_character(make_figure(build))


def actor(clip: Clip, name: str = "Clip") -> Object:
    """Add the grey actor, playing a clip of `FIGURE`."""
    rig = build_character(FIGURE)
    builders.key_clip(rig, clip, name)
    return rig


def walker(cycles: int = 4, in_place: bool = False) -> Object:
    return actor(make_walk(FIGURE, cycles, in_place), "Walk")


def blocky(skeleton: Skeleton, boxes: Mapping[str, Array], colour: builders.Colour) -> Object:
    """Add a rig with a box of skin, (8, 3), on each of the named bones."""
    rig, mesh = builders.build_armature(skeleton), bpy.data.meshes.new("Blocks")
    faces = np.concatenate([8 * n + np.array(beasts.FACES) for n in range(len(boxes))])
    mesh.from_pydata(np.concatenate(list(boxes.values())).tolist(), [], faces.tolist())
    mesh.materials.append(builders.material(str(colour), colour))
    body = builders.link(mesh.name, mesh)
    for number, name in enumerate(boxes):
        body.vertex_groups.new(name=name).add(range(8 * number, 8 * number + 8), 1.0, "REPLACE")
    body.parent = body.modifiers.new("Armature", "ARMATURE").object = rig
    return rig


def boxes_along(skeleton: Skeleton, radii: Mapping[str, float]) -> dict[str, Array]:
    """Return a box for each bone, as thick as `radii` has for its name without a side."""
    corners, found = np.array([(x, y, z) for y in (0, 1) for x in (-1, 1) for z in (-1, 1)]), {}
    for bone, name in enumerate(skeleton.names):
        head, radius = skeleton.heads[bone], radii[name.partition(".")[0]]
        size = radius, vec.norm(skeleton.tails[bone] - head), radius
        found[name] = head + quat.rotate(skeleton.orientations[bone], corners * size)
        found[name][:, 2] = np.maximum(found[name][:, 2], 0)
    return found


def wave(frames: int = 61) -> Clip:
    """Stand, raise the right hand, wave it, and lower it."""
    time = np.linspace(0, 1, frames)
    raised = vec.smoothstep(time, 0, 0.3) - vec.smoothstep(time, 0.7, 1)
    swing = 18 * np.sin(6 * np.pi * time)
    degrees = {  # XYZ Euler, in the world
        "upper_arm.L": (0 * time, 77 + 0 * time, 0 * time),
        "upper_arm.R": (-80 * raised, -77 + 105 * raised, 15 * raised),
        "forearm.R": (-80 * raised, -77 + (160 + swing) * raised, 15 * raised),
        "head": (0 * time, 0 * time, -25 * raised),
    }
    turns = {
        FIGURE.bones[key]: quat.from_euler(np.radians(np.transpose(each)), "XYZ")
        for key, each in degrees.items()
    }
    return Clip(FIGURE.skeleton, *forward_kinematics(FIGURE.skeleton, frames, turns), 30.0)


def track(obj: Object, frames: Iterable[int], bone: str = "") -> Array:
    """Return where an object or the head of its bone is in the world, (frames, 3)."""
    points = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        world = obj.matrix_world
        points.append(world @ obj.pose.bones[bone].head if bone else world.translation.copy())
    return np.array(points)


def empty(name: str, location: tuple[float, float, float], turn: float = 0.0) -> Object:
    obj = builders.link(name, None)
    obj.location, obj.rotation_euler.z = location, turn
    bpy.context.view_layer.update()
    return obj
