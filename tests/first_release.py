"""Make files with the first release's code, and record what is stored in them and how they play.

test_first_release.py runs this as a script, on a folder that has commit 351e8c6 as `posewright`.
The modules and functions that `Maker` names are that commit's, and must not follow later renames.
"""

import json
import math
import os
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import bpy
import numpy as np
from mathutils import Quaternion, Vector

FRAMES = range(1, 50)
PINNED = range(20, 31)
RECIPE = """\
version = 1
clips = ["walk.bvh"]
rig = ["character.blend"]
output = "out"
format = "bvh"
jobs = 1
root-motion = "root"
speed-scale = 1.1
angle = 20
"""


def plain(value):
    """Return a property's value as JSON data, with data-blocks by name."""
    if isinstance(value, bpy.types.ID):
        return value.name
    if isinstance(value, bpy.types.PropertyGroup):
        names = [name for name in value.bl_rna.properties.keys() if name != "rna_type"]  # noqa: SIM118
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, str | int | float | None):
        return value
    if hasattr(value, "keys") and not isinstance(value, bpy.types.bpy_prop_collection):
        return {key: plain(value[key]) for key in value.keys()}  # noqa: SIM118
    return sorted(value) if isinstance(value, set) else [plain(each) for each in value]


def rigs():
    return {obj.name: obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"}


def stored_values():
    """Return all of Posewright's properties in the open file, by their owners' names."""

    def registered(owner):
        names = [name for name in dir(owner) if name.startswith("posewright")]
        return {name: plain(getattr(owner, name)) for name in names}

    found = {}
    for name, rig in rigs().items():
        found[f"object {name}"] = registered(rig)
        found[f"armature {name}"] = registered(rig.data)
        found[f"bones {name}"] = {bone.name: registered(bone) for bone in rig.data.bones}
    for action in bpy.data.actions:
        found[f"action {action.name_full}"] = {key: plain(value) for key, value in action.items()}
    return found


def play(*names):
    """Return each rig's (frames, bones, 4, 4) world matrices, and the values of the shape keys."""
    wanted = {name: rig for name, rig in rigs().items() if name in names or not names}
    played = {name: [] for name in (*wanted, "shape keys")}
    for frame in FRAMES:
        bpy.context.scene.frame_set(frame)
        for name, rig in wanted.items():
            world = np.array(rig.matrix_world)
            played[name].append(world @ np.array([bone.matrix for bone in rig.pose.bones]))
        played["shape keys"].append([key.value for key in bpy.data.shape_keys[0].key_blocks])
    return {name: np.array(rows) for name, rows in played.items()}


def released(module):
    return import_module(f"posewright.{module}")


def add_bone(rig, name, like):
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    bone, model = rig.data.edit_bones.new(name), rig.data.edit_bones[like]
    bone.head, bone.tail, bone.roll = model.head, model.tail, model.roll
    bpy.ops.object.mode_set(mode="OBJECT")


class Maker:
    def __init__(self, folder):
        self.folder, self.api = folder, released("api")
        self.building, self.figures = released("bridge.building"), released("core.demo.figure")
        self.make_walk = released("core.demo.walk").make_walk
        self.actor = self.rig("Actor", self.figures.ACTOR, cycles=2)

    def rig(self, name, build=None, skin=False, **walk):
        """Build a demo character, by default the one with Blender's own bone names."""
        figure = self.figures.make_figure(replace(build or self.figures.CAST[1], name=name))
        if skin:
            rig = self.building.build_character(figure)
        else:
            rig = self.building.build_armature(figure.skeleton)
        if walk:
            self.building.key_clip(rig, self.make_walk(figure, **walk), f"{name} Walk")
        return rig

    def batch(self):
        """Write a recipe, and run it for its report and ledger."""
        figure = self.figures.make_figure(self.figures.ACTOR)
        walk = released("core.bvh").dumps(self.make_walk(figure, cycles=1))
        (self.folder / "walk.bvh").write_text(walk)
        character = self.rig("Character")
        bpy.data.objects.remove(self.actor)
        released("bridge.exporting").export(self.folder / "character.blend", character)
        (recipe := self.folder / "recipe.toml").write_text(RECIPE)
        assert released("cli.main").run(["batch", "--recipe", str(recipe)]) == 0

    def scenery(self):
        land, side = released("core.demo.land"), np.linspace(-6, 6, 49)
        ramp = self.building.build_ground("Ramp", *land.grid(lambda x, y: -0.1 * y, side, side))
        bpy.data.collections.new("Land").objects.link(ramp)
        self.building.build_path("Path", np.array([[0, 0, 0], [0.2, -2, 0], [1, -4, 0]]))
        self.building.link("Beacon", None).location = (3, -6, 1)

    def retarget_stack(self):
        api, objects, rig = self.api, bpy.data.objects, self.rig("Retargeted", skin=True)
        add_bone(rig, "sword", like="hand.R")
        self.pose_drivers(rig)
        contacts = api.retarget(self.actor, rig).contacts
        api.save_map(rig, bone_map := self.folder / "map.json")
        data = json.loads(bone_map.read_text())
        next(chain for chain in data["chains"] if chain["name"] == "head")["weight"] = 0.5
        data |= {"offsets": {"upper_arm.R": [0, 0, 12]}, "pins": {"sword": "hand.R"}}
        bone_map.write_text(json.dumps(data))
        contacts[1] = replace(contacts[1], end=contacts[1].end - 2)
        api.retarget(self.actor, rig, bone_map=bone_map, contacts=contacts, arm_spacing=0.1)
        api.save_map(rig, bone_map)
        api.warp(
            rig,
            path=objects["Path"],
            look_at=objects["Beacon"],
            ground=objects["Ramp"],
            spine=["spine2", "spine3"],
            frames=60,
            speed_scale={1: 0.9, 40: 1.15},
            orientation_influence={1: 0.2, 40: 1.0},
            slope_influence={1: 0.9, 10: 1.0},
        )
        # The handle goes along with the hand, but nearer the shoulder than the hand would be.
        handle, bones = self.building.link("Handle", None), rig.pose.bones
        for frame in PINNED:
            bpy.context.scene.frame_set(frame)
            handle.location = bones["hand.L"].head.lerp(bones["upper_arm.L"].head, 0.1)
            handle.location += Vector((0.05, -0.1, 0))
            handle.keyframe_insert("location")
        with released("properties.stack").quietly():
            pin = rig.posewright.pins.add()
            pin.start, pin.end, pin.ease, pin.object = PINNED[0], PINNED[-1], 5, handle
        api.update_stack(rig)

    def pose_drivers(self, rig):
        api, bone = self.api, rig.pose.bones["shin.L"]
        driver = api.add_pose_driver(rig, [bone.name], name="Knee", rest_target=True)
        bone.rotation_quaternion = Quaternion((1, 0, 0), math.radians(70))
        rig.pose.bones["sword"].scale = (1.2, 1.2, 1.2)
        api.add_pose_target(driver, "Bent", bones=["sword"])
        if rig.children:
            api.add_corrective_shape_key(driver, "Bent")
            api.export_pose_drivers(rig, self.folder / "drivers.json")
        released("bridge.pose_state").clear_pose(rig)

    def own_action_stack(self):
        self.api.warp(
            self.rig("Warped", skin=True, cycles=1, in_place=True),
            ground=bpy.data.collections["Land"],
            foot_bones=["foot.L", "foot.R"],
            frames=60,
            speed_scale=1.1,
            angle={1: 0.0, 50: 0.4},
            root_motion="OBJECT",
        )

    def override_stack(self):
        """Retarget a library override that has a control, and whose library has chains too."""
        rig, library = self.rig("Linked"), str(self.folder / "library.blend")
        add_bone(rig, "handle", like="upper_arm.L")
        constraint = rig.pose.bones["upper_arm.L"].constraints.new("COPY_ROTATION")
        constraint.target, constraint.subtarget = rig, "handle"
        data = {"format": "posewright-map", "version": 1, "controls": {"upper_arm.L": "handle"}}
        (bone_map := self.folder / "controls.json").write_text(json.dumps(data))
        self.api.retarget(self.actor, rig, bone_map=bone_map)
        self.api.remove_stack(rig)
        rig.posewright.source = None
        (cast := bpy.data.collections.new("Cast")).objects.link(rig)
        bpy.data.libraries.write(library, {cast})
        bpy.data.batch_remove([cast, rig])
        with bpy.data.libraries.load(library, link=True) as (_, taken):
            taken.collections = ["Cast"]
        (linked,), scene = taken.collections, bpy.context.scene
        scene.collection.children.link(linked)
        linked.override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True)
        scene.collection.children.unlink(linked)
        self.api.retarget(self.actor, bpy.data.objects["Linked", None], bone_map=bone_map)

    def follower(self):
        rig = self.rig("Follower", self.figures.CAST[0])
        self.api.follow(self.actor, rig, lod=1, lod_band=0.5, arm_spacing=0.2)

    def baked_drivers(self):
        rig = self.rig("Baked", cycles=1)
        add_bone(rig, "sword", like="hand.R")
        self.pose_drivers(rig)
        self.api.bake_pose_drivers(rig, 1, 5)

    def poses(self):
        """Make a pose and a snippet, here and in a library, and leave the pose assigned."""
        api, rig = self.api, self.rig("Posed", cycles=1)
        rig.data.posewright.mirror_axis = "X"
        rig.data.bones["hand.L"].posewright_flip = "SKIP"
        library = self.folder / "library"
        library.mkdir()
        for place in (None, library):
            api.create_snippet(rig, "Step", 1, 9, preview=False, library=place)
        bpy.context.scene.frame_set(5)
        api.create_pose(rig, "Stride", preview=False, library=library, catalog="Walks/Slow")
        pose = api.create_pose(rig, "Stride", preview=False)
        api.apply_pose(rig, pose, flip=True)
        bpy.context.view_layer.update()
        np.save(self.folder / "flipped.npy", [bone.matrix for bone in rig.pose.bones])
        api.assign_pose(rig, pose)


def make(folder):
    sys.path.insert(0, str(folder))
    package = import_module("posewright")
    assert Path(package.__file__).is_relative_to(folder)
    package.register()
    importing = released("bridge.importing")

    def new_maker():
        importing.clear_session()
        importing.set_fps(30)
        return Maker(folder)

    new_maker().batch()
    maker = new_maker()
    maker.scenery()
    maker.retarget_stack()
    maker.own_action_stack()
    maker.override_stack()
    maker.follower()
    maker.baked_drivers()
    maker.poses()
    bpy.context.scene.frame_set(1)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "shot.blend"))
    importing.open_file(folder / "shot.blend")
    (folder / "stored.json").write_text(json.dumps(stored_values()))
    np.savez(folder / "played.npz", **play())


if __name__ == "__main__":
    make(Path(sys.argv[-1]))
    sys.stdout.flush()
    os._exit(0)  # bpy can hang or crash while it shuts down
