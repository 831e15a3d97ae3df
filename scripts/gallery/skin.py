"""Pictures of pose drivers and correctives, on an arm that is seen from the front."""

import math
from typing import Any

import bpy
import menagerie
import numpy as np
from bpy.types import Object
from mathutils import Quaternion, Vector

from ... import api
from ...bridge.anim import pose_state
from ...bridge.scene import builders
from ...bridge.system import bulk
from ...core.math import vec
from ...core.pose_driver.settings import CORRECTIVE_SETTINGS
from . import cast
from .stage import BLUE, GREEN, GREY, ORANGE, RED, Stage

ELBOW, BENT = 0.3, 115  # metres along X from the shoulder, and degrees
# The distance from the shoulder and the radius, in metres. It ends in a fist.
PROFILE = [(-0.05, 0), (-0.035, 0.04), (0.02, 0.062), (0.15, 0.055), (0.3, 0.048), (0.38, 0.05)]
PROFILE += [(0.53, 0.028), (0.57, 0.044), (0.61, 0.044), (0.635, 0.025), (0.64, 0)]
FAR = 0.008  # metres
HELPERS = {"biceps": (0.15, 0, 0.03), "elbow": (ELBOW, 0, -0.03)}


def _arm(helpers: bool = False) -> Object:
    """Add an arm with smooth weights. With `helpers`, two more bones carry a part of its skin."""
    bones = menagerie.Bones()
    bones.chain(["upper_arm", "forearm"], None, [(0, 0, 0), (ELBOW, 0, 0), (0.56, 0, 0)])
    for name, head in HELPERS.items() if helpers else ():
        bones.chain([name], "upper_arm", [head, np.add(head, (0.05, 0, 0))])
    rig = builders.build_armature(bones.skeleton())
    along, around = np.linspace(-0.05, 0.64, 70), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    radii = np.interp(along, *np.transpose(PROFILE))[:, None]
    points = vec.pack(along[:, None], radii * np.cos(around), radii * np.sin(around)).reshape(-1, 3)
    grid = np.arange(len(points)).reshape(len(along), -1)
    beside = np.roll(grid, -1, axis=1)
    faces = np.stack([grid[:-1], beside[:-1], beside[1:], grid[1:]], axis=-1).reshape(-1, 4)
    mesh = bpy.data.meshes.new("Arm")
    mesh.from_pydata(points.tolist(), [], faces.tolist())
    mesh.shade_smooth()
    body, lower = builders.link("Arm", mesh), vec.smoothstep(points[:, 0], 0.2, 0.4)
    weights = {"upper_arm": 1 - lower, "forearm": lower}
    if helpers:
        weights |= {
            n: 1.5 * _near(points, np.multiply(at, (1, 1, 1.7)), 0.055) for n, at in HELPERS.items()
        }
    for name, shares in weights.items():
        group = body.vertex_groups.new(name=name)
        for vertex, share in enumerate(shares / sum(weights.values())):
            group.add([vertex], share, "REPLACE")
    body.parent = body.modifiers.new("Armature", "ARMATURE").object = rig
    return rig


def _near(points: vec.Array, centre: Any, reach: float) -> vec.Array:
    return np.exp(-((vec.norm(points - centre) / reach) ** 2))


def _bend(rig: Object, degrees: float, bone: str = "forearm") -> None:
    rig.pose.bones[bone].rotation_quaternion = Quaternion((1, 0, 0), math.radians(degrees))


def _driver(rig: Object, bone: str = "forearm") -> Any:
    settings: dict[str, Any] = dict(CORRECTIVE_SETTINGS)  # as the sidebar starts
    return api.add_pose_driver(rig, [bone], rest_target=True, **settings)


def correctives(stage: Stage) -> None:
    stage.tilt, rig = 0, _arm()
    driver = _driver(rig)
    _bend(rig, BENT)
    stage.at(0, 0, 0).pose(rig, 1, GREY)
    api.add_pose_target(driver, "Bent")
    copy: Any = api.make_posed_copy(driver, "Bent")
    points = bulk.read_floats(copy.data.vertices, "co", 3)
    # Two strokes of a Grab brush: one raises the biceps, and one draws out the elbow's point.
    for centre, pull in (
        ((0.12, 0, 0.06), (0, 0, 0.035)),
        ((0.325, 0, -0.015), (0.016, 0, -0.016)),
    ):
        points = points + np.outer(_near(points, centre, 0.055), pull)
    copy.data.vertices.foreach_set("co", points.ravel())
    api.set_corrective_from_copy(driver, "Bent", copy)
    stage.label("Without a corrective", 0.15, -0.12)
    for right, degrees, text in (
        (0.55, BENT, "With the sculpted fix"),
        (1.1, BENT / 2, "Half as bent, half the fix"),
    ):
        _bend(rig, degrees)
        stage.at(right, 0, 0).pose(rig, 1, BLUE)
        stage.label(text, right + 0.15, -0.12)


def generate_correctives(stage: Stage) -> None:
    """Skin that is more than `FAR` from the reference is red."""
    stage.tilt, rig = 0, _arm()
    modifier: Any = rig.children[0].modifiers[0]

    def show(right: float, colour: builders.Colour) -> Any:
        _bend(rig, BENT)
        stage.at(right, 0, 0).pose(rig, 1, colour)
        pose_state.clear_pose(rig)
        return stage.shown[-1].data

    linear = show(0, GREY)
    modifier.use_deform_preserve_volume = True
    reference = bulk.read_floats(show(1.2, GREEN).vertices, "co", 3)
    stage.label("Preserve Volume,\nthe reference", 1.35, -0.14)
    api.generate_correctives(rig, ["forearm"])
    for mesh, text, right in (
        (linear, "Linear skinning", 0.15),
        (show(0.6, BLUE), "With generated shapes", 0.75),
    ):
        errors = vec.norm(bulk.read_floats(mesh.vertices, "co", 3) - reference)
        mesh.materials.append(builders.material("Far", RED))
        for face in mesh.polygons:
            face.material_index = int(errors[list(face.vertices)].mean() > FAR)
        stage.label(f"{text},\nup to {1000 * errors.max():.0f} mm off", right, -0.14)


def pose_drivers(stage: Stage) -> None:
    """A shoulder plate on a bone of its own, which is posed for two targets."""
    stage.tilt, rig = 0, cast.character(cast.BRUTE)
    bpy.ops.object.mode_set(mode="EDIT")
    bones: Any = rig.data.edit_bones
    bone, shoulder = bones.new("plate"), bones["upper_arm.L"].head.copy()
    bone.head, bone.parent = shoulder + Vector((-0.12, 0, 0.1)), bones["clavicle.L"]
    bone.tail = shoulder + Vector((0.1, 0, 0.1))
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.mesh.primitive_uv_sphere_add(location=shoulder + Vector((0.04, 0, 0.1)))
    plate: Any = bpy.context.object
    plate.scale, plate.parent = (0.2, 0.15, 0.06), rig
    plate.data.shade_smooth()
    plate.data.materials.append(builders.material("Plate", ORANGE))
    plate.vertex_groups.new(name="plate").add(range(len(plate.data.vertices)), 1, "REPLACE")
    plate.modifiers.new("Armature", "ARMATURE").object = rig
    rig.children[0].data.materials[0] = builders.material("Cloth", GREY)

    driver = _driver(rig, "upper_arm.L")
    for name, arm, tipped in (("Down", -55, -25), ("Up", 70, 65)):
        _bend(rig, arm, "upper_arm.L")
        _bend(rig, tipped, "plate")
        api.add_pose_target(driver, name, bones=["plate"])
    _bend(rig, -55, "upper_arm.R")
    for right, degrees in zip((0, 1.5, 3.35, 5.35, 7.3), (-55, -25, 0, 35, 70), strict=True):
        _bend(rig, degrees, "upper_arm.L")
        stage.at(right, 0, 0).pose(rig, 1)
        weights = api.pose_driver_weights(driver).items()
        stage.label("\n".join(f"{n} {w:.0%}" for n, w in weights if w > 0.005), right, -0.3)


def pose_driver_connect(stage: Stage) -> None:
    """The file is written from one arm, and imported on another that has no drivers."""
    stage.tilt, first, rig = 0, _arm(helpers=True), _arm(helpers=True)
    driver = api.add_pose_driver(first, ["forearm"], rest_target=True)
    _bend(first, BENT)
    first.pose.bones["biceps"].location = (0, -0.02, 0.05)
    first.pose.bones["elbow"].location = (0, 0.06, -0.01)
    api.add_pose_target(driver, "Bent", bones=list(HELPERS))
    api.export_pose_drivers(first, "solvers.json", format="POSE_DRIVER_CONNECT")

    def show(right: float, degrees: float, colour: builders.Colour) -> None:
        _bend(rig, degrees)
        stage.at(right, 0, 0).pose(rig, 1, colour)
        for name in HELPERS:  # drawn in front of the skin
            x, _, z = np.array(rig.pose.bones[name].head)
            stage.lines([[(x - 0.008, -1, z - 0.008), (x + 0.008, -1, z + 0.008)]], ORANGE, 0.011)

    show(0, BENT, GREY)
    api.import_pose_drivers(rig, "solvers.json")
    for right, degrees in ((0.6, BENT), (1.08, 70), (1.62, 25)):
        show(right, degrees, BLUE)
    stage.label("Before the import", 0.15, -0.14)
    stage.label("The file's solver moves the two helper joints as the elbow bends", 1.35, -0.14)
