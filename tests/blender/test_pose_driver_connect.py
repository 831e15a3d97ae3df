"""PoseDriverConnect files on rigs from Blender's importers, against a model of Maya."""

import json
from math import radians

import bpy
import maya_rigs
import numpy as np
import pytest
from mathutils import Matrix, Quaternion
from maya_rigs import arm_solvers, body, document, solver, worlds
from numpy.testing import assert_allclose
from posing import select

from posewright import api
from posewright.bridge.anim import pose_state
from posewright.bridge.io import file_import
from posewright.bridge.system.disk import silenced
from posewright.cli.main import run
from posewright.core.pose_driver.settings import CORRECTIVE_SETTINGS

CONNECT, STILL = "POSE_DRIVER_CONNECT", ((0, 0, 0), (0, 0, 0), (1, 1, 1))
Y_UP = np.array([[0.01, 0, 0, 0], [0, 0, -0.01, 0], [0, 0.01, 0, 0], [0, 0, 0, 1]])
AUTOMATIC = {"automatic_bone_orientation": True}
IMPORTS = {
    "default": {},
    "x along": {"primary_bone_axis": "X", "secondary_bone_axis": "-Y"},
    "rolled": {"primary_bone_axis": "Y", "secondary_bone_axis": "Z"},
    "automatic": AUTOMATIC,
    "no leaves": AUTOMATIC | {"ignore_leaf_bones": True},
    "connected": {"force_connect_children": True},
    "applied": {"applied": True},
    "new importer": {"importer": "new"},
    "import character": {"importer": "ours"},
    "gltf": {"importer": "gltf"},
    "temperance": {"importer": "gltf", "bone_heuristic": "TEMPERANCE"},
    "fortune": {"importer": "gltf", "bone_heuristic": "FORTUNE"},
}


class Scene:
    """A Maya skeleton, and the rig that an importer has made of it."""

    def __init__(self, folder, joints=None, importer="fbx", applied=False, **options):
        self.joints, self.file = joints or body(), folder / "solvers.json"
        file_import.clear_session()
        if importer == "new" and bpy.app.version < (4, 5):
            pytest.skip("this Blender has one FBX importer")
        with silenced():
            if importer == "gltf":
                self.original = maya_rigs.write_gltf(folder / "body.gltf", self.joints)
                bpy.ops.import_scene.gltf(filepath=str(self.original), **options)
            else:
                self.original = maya_rigs.write_fbx(folder / "body.fbx", self.joints)
            if importer == "ours":
                api.import_character(self.original)
            elif importer != "gltf":
                load = bpy.ops.wm.fbx_import if importer == "new" else bpy.ops.import_scene.fbx
                load(filepath=str(self.original), **options)
        (self.rig,) = (each for each in bpy.data.objects if each.type == "ARMATURE")
        select(self.rig)
        bpy.ops.object.mode_set(mode="EDIT")
        for bone in self.rig.data.edit_bones:
            bone.use_connect = False
        bpy.ops.object.mode_set(mode="OBJECT")
        if applied:
            self.rig.select_set(True)
            bpy.ops.object.transform_apply()
        bpy.context.view_layer.update()

    def load(self, solvers, original=None, **how):
        return self.load_document(document(self.joints, solvers, **how), original)

    def load_document(self, content, original=None):
        self.file.write_text(json.dumps(content))
        warnings = []
        self.drivers = api.import_pose_drivers(
            self.rig, self.file, original=original, warnings=warnings
        )
        return warnings

    def save(self, **more):
        warnings = []
        api.export_pose_drivers(self.rig, self.file, format=CONNECT, warnings=warnings, **more)
        return json.loads(self.file.read_text()), warnings

    def deformations(self, changes):
        """What each joint does to its skin, in the armature's space, which no axes come into."""
        rest, posed = worlds(self.joints), worlds(self.joints, changes)
        space = np.linalg.inv(self.rig.matrix_world) @ Y_UP
        moves = {name: (np.linalg.inv(rest[name]) @ posed[name]).T for name in self.joints}
        return {name: space @ each @ np.linalg.inv(space) for name, each in moves.items()}

    def pose(self, changes, sources):
        pose_state.clear_pose(self.rig)
        moves = self.deformations({name: changes.get(name) for name in sources})
        for bone in (self.rig.pose.bones[name] for name in sources):
            rest = np.array(bone.bone.matrix_local)
            basis = np.linalg.inv(moves[bone.parent.name] @ rest) @ moves[bone.name] @ rest
            bone.matrix_basis = Matrix(basis.tolist())
        bpy.context.view_layer.update()

    def miss(self, solvers):
        """The furthest, in cm, that a point 10 cm from a helper is from Maya's, at any pose."""
        worst, world = 0.0, np.array(self.rig.matrix_world)
        rests = worlds(self.joints)
        for each in solvers.values():
            for changes in each.poses.values():
                self.pose(changes, each.sources)
                wanted = self.deformations(changes)
                for bone in filter(None, map(self.rig.pose.bones.get, each.driven)):
                    points = np.hstack([10 * np.eye(4, 3), np.ones((4, 1))]) @ rests[bone.name]
                    points = np.linalg.inv(world) @ Y_UP @ points.T
                    gap = (
                        np.array(bone.matrix @ bone.bone.matrix_local.inverted())
                        - wanted[bone.name]
                    )
                    worst = max(worst, 100 * np.linalg.norm(world @ gap @ points, axis=0).max())
        return worst

    def weight_miss(self, solvers, move=0.0, trials=2):
        random, worst = np.random.default_rng(1), 0.0
        for driver, each in zip(self.drivers, solvers.values(), strict=True):
            for _ in range(trials):
                changes = {
                    name: (random.uniform(-move, move, 3), random.uniform(-40, 40, 3), (1, 1, 1))
                    for name in each.sources
                }
                self.pose(changes, each.sources)
                found = list(api.pose_driver_weights(driver).values())
                wanted = maya_rigs.weights(self.joints, each, changes)
                worst = max(worst, np.abs(found - wanted).max())
        return worst


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


def one(warnings, *words):
    return len([each for each in warnings if all(word in each for word in words)]) == 1


def shoulder(**keys):
    return {"arm": solver(["upperarm_l"], ["deltoid_l"], [(0, 0, 70), (40, 50, 0)], **keys)}


def same_solvers(found, wanted):
    assert list(found["solvers"]) == list(wanted["solvers"])
    for row, other in zip(found["solvers"].values(), wanted["solvers"].values(), strict=True):
        assert list(row["poses"]) == list(other["poses"])
        assert {k: row[k] for k in maya_rigs.USUAL} == pytest.approx(
            {k: other[k] for k in maya_rigs.USUAL}
        )
        assert row["driven_transforms"] == other["driven_transforms"]
        for pose, was in zip(row["poses"].values(), other["poses"].values(), strict=True):
            assert_allclose(pose["drivers"], was["drivers"], atol=1e-3)
            for joint, matrix in was["driven"].items():
                assert_allclose(pose["driven"][joint], matrix, atol=1e-3)


@pytest.mark.parametrize(
    "kind",
    [
        *("default", "automatic", "applied", "new importer", "import character"),
        *(
            pytest.param(k, marks=pytest.mark.long)
            for k in ("x along", "rolled", "no leaves", "gltf")
        ),
    ],
)
def test_helpers_land_where_maya_has_them_and_the_file_comes_back(tmp_path, kind):
    scene, solvers = Scene(tmp_path, **IMPORTS[kind]), arm_solvers()
    warnings = scene.load(solvers, scene.original if kind == "no leaves" else None)
    assert scene.miss(solvers) < 0.005
    assert scene.weight_miss(solvers, trials=1) < 1e-4
    if kind == "no leaves":
        assert len(warnings) == 1 and one(warnings, "no bones", "bicep_tip_l", "bicep_tip_r")
    else:
        assert not warnings
        same_solvers(scene.save()[0], document(scene.joints, solvers))


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "grouped"),
    [
        ("automatic", True),
        ("no leaves", False),
        ("connected", True),
        ("temperance", False),
        ("fortune", False),
    ],
)
def test_no_import_is_wrong_without_saying_so_and_the_original_settles_it(tmp_path, kind, grouped):
    scene, solvers = Scene(tmp_path, body(grouped), **IMPORTS[kind]), arm_solvers(scaled=False)
    try:
        said = any("Original" in each for each in scene.load(solvers))
    except api.PosewrightError as error:
        said = "Original" in str(error) and not api.pose_drivers(scene.rig)
    assert said or (scene.miss(solvers) < 0.005 and scene.weight_miss(solvers) < 1e-4)
    warnings = scene.load(solvers, scene.original)
    assert not any("Original" in each for each in warnings)
    assert scene.miss(solvers) < 0.005
    assert one(warnings, "twist axis") or scene.weight_miss(solvers) < 1e-4


def test_helpers_that_maya_keeps_under_groups_move_along_their_own_axes(tmp_path):
    scene, solvers = Scene(tmp_path, body(grouped=True)), arm_solvers()
    assert one(warnings := scene.load(solvers), "rest at zero") and len(warnings) == 1
    assert scene.miss(solvers) < 0.005
    same_solvers(scene.save()[0], document(scene.joints, solvers))


def test_axes_that_the_file_does_not_settle_are_warned_of(tmp_path):
    joints = body(grouped=True)
    joints["upperarm_l"].orient = joints["upperarm_l"].rotate = (0, 0, 0)
    scene = Scene(tmp_path, joints, **IMPORTS["x along"])
    assert one(scene.load(shoulder()), "does not settle", "deltoid_l")
    assert not one(scene.load(shoulder(), scene.original), "does not settle")
    assert scene.miss(shoulder()) < 0.005
    assert not one(scene.load(shoulder()), "does not settle")  # the rig remembers
    assert scene.miss(shoulder()) < 0.005


def test_other_rests_are_warned_of_and_another_skeleton_is_refused(scene, tmp_path):
    other = body()
    other["upperarm_l"].orient, other["lowerarm_l"].translate = (0, 5, 0), (30, 0, 0)
    warnings = scene.load_document(document(other, arm_solvers()))
    assert one(warnings, "rest otherwise", "upperarm_l", "lowerarm_l") and len(warnings) == 1
    random = np.random.default_rng(2)
    for joint in other.values():
        joint.orient, joint.translate = random.uniform(-180, 180, 3), random.normal(0, 9, 3)
    with pytest.raises(api.PosewrightError, match="rest otherwise than the bones"):
        scene.load_document(document(other, arm_solvers()))
    assert one(
        scene.load_document(document(other, arm_solvers()), scene.original), "rest otherwise"
    )
    with pytest.raises(api.PosewrightError, match=r"is not where 'other\.fbx' has it"):
        scene.load(shoulder(), maya_rigs.write_fbx(tmp_path / "other.fbx", other))


def test_a_gltf_rig_whose_bones_were_aimed_is_doubted_though_a_rule_fits(tmp_path):
    chain = [("root", "", 0), ("spine", "root", 90), ("upperarm_l", "spine", 20)]
    joints = {name: maya_rigs.Joint(above, (0, y, 0), (0, 0, y / 3)) for name, above, y in chain}
    joints["hand_l"] = maya_rigs.Joint("upperarm_l", (0, 30, 0))
    joints["deltoid_l"] = maya_rigs.Joint("upperarm_l", (1, 4, 2))
    joints["end"] = maya_rigs.Joint("deltoid_l", (3, 0, 0))
    scene = Scene(tmp_path, joints, **IMPORTS["temperance"])
    assert one(scene.load(shoulder()), "does not settle", "deltoid_l")


def test_connected_and_edited_bones_are_warned_of(scene):
    def edit(name, **changes):
        bpy.ops.object.mode_set(mode="EDIT")
        for key, value in changes.items():
            setattr(scene.rig.data.edit_bones[name], key, value)
        bpy.ops.object.mode_set(mode="OBJECT")

    edit("bicep_tip_l", use_connect=True)
    solvers = {"arm": solver(["upperarm_l"], ["deltoid_l", "bicep_tip_l"], [(0, 0, 70)])}
    assert one(scene.load(solvers), "Connected", "'bicep_tip_l'")
    edit("deltoid_l", roll=2.0)
    assert one(scene.save()[1], "'deltoid_l' have been edited")


def test_a_larger_rig_scales_the_moves(scene):
    scene.rig.data.transform(Matrix.Scale(1.5, 4))
    assert one(scene.load(shoulder()), "1.5 times")
    scene.rig.scale /= 1.5
    bpy.context.view_layer.update()
    assert scene.miss(shoulder()) < 0.005


@pytest.mark.parametrize(
    ("version", "delta", "form"),
    [
        ("1.0.0", False, "alone"),
        ("1.0.0", False, ""),
        ("1.1.0", True, ""),
        ("1.2.0", False, ""),
        ("1.2.0", True, "sorted"),
    ],
)
def test_every_version(scene, version, delta, form):
    solvers = {"elbow": solver(["lowerarm_r"], ["elbow_r"], [(0, 0, -50), (0, 0, -110)])}
    solvers["elbow"].poses["bent"] = solvers["elbow"].poses.pop("lowerarm_r_1")
    content = document(scene.joints, solvers, version, delta, lambda name: f"|grp|hero:{name}")
    content = content["elbow"] if form == "alone" else content
    assert not scene.load_document(json.loads(json.dumps(content, sort_keys=bool(form))))
    assert scene.miss(solvers) < 0.005


@pytest.mark.parametrize(
    "keys",
    [
        {"mode": "Additive", "functionType": "Cubic", "normalizeMethod": "NoNormalization"},
        {"mode": "Additive", "functionType": "Quintic", "twistAxis": "Y-Axis"},
        {"functionType": "Exponential", "distanceMethod": "TwistAngle", "twistAxis": "Z-Axis"},
        {
            "functionType": "Linear",
            "automaticRadius": True,
            "normalizeMethod": "OnlyNormalizeAboveOne",
        },
        {"inputMode": "Translation", "radius": 3.0},
        {"inputMode": "Translation", "automaticRadius": True},
        {"inputMode": "Translation", "mode": "Additive", "radius": 4.0, "functionType": "Linear"},
    ],
    ids=str,
)
def test_weights_follow_the_settings_there_and_back(tmp_path, keys):
    scene, solvers = Scene(tmp_path, applied=True, **IMPORTS["x along"]), shoulder(**keys)
    arm, moving = solvers["arm"], "inputMode" in keys
    arm.pose_keys["upperarm_l_1"] = {"scale_factor": 1.5, "function_type": "Gaussian"}
    for number, move in enumerate([(2, 0, 1), (-1, 3, 0)] * moving):
        arm.poses[f"upperarm_l_{number}"]["upperarm_l"] = (move, *STILL[1:])
    assert not scene.load(solvers)
    assert scene.weight_miss(solvers, 2.0 * moving) < 1e-4
    assert not scene.load_document(scene.save()[0])
    assert len(api.pose_drivers(scene.rig)) == 1
    assert scene.weight_miss(solvers, 2.0 * moving) < 1e-4


def test_choices_may_be_mayas_numbers(scene):
    numbers = {"mode": 1, "distanceMethod": 1, "normalizeMethod": 0, "functionType": 2}
    scene.load(shoulder(**numbers, twistAxis=2, inputMode=1))
    words = shoulder(
        distanceMethod="Quaternion", normalizeMethod="OnlyNormalizeAboveOne", functionType="Linear"
    )
    assert scene.weight_miss(words) < 1e-4


@pytest.mark.parametrize("kind", ["default", "automatic"])
def test_sources_whose_names_were_sorted_get_their_own_matrices(tmp_path, kind):
    scene, turns = (
        Scene(tmp_path, **IMPORTS[kind]),
        np.random.default_rng(3).uniform(-50, 50, (3, 3, 3)),
    )
    solvers = {"arms": solver(["upperarm_r", "upperarm_l", "lowerarm_l"], ["elbow_l"], turns)}
    scene.load(solvers)
    assert scene.miss(solvers) < 0.005 and scene.weight_miss(solvers) < 1e-4
    scene.load_document(scene.save()[0])
    assert scene.miss(solvers) < 0.005


def test_what_cannot_be_kept_gets_one_warning(scene):
    joints = scene.joints | {name: maya_rigs.Joint("spine", (3, 1, 0)) for name in ("tail", "fin")}
    solvers = {
        "arm": solver(
            ["upperarm_l"], ["deltoid_l", "fin"], [(0, 0, 70), (0, 0, 70), (0, 50, 0)], radius=0.0
        ),
        "bare": solver(["hand_l"], ["wrist_l", "tail"], [], radius=0.0, controllers=["hand_ctl"]),
        "wag": solver(["tail"], [], [(0, 0, 30)]),
    }
    solvers["arm"].pose_keys["upperarm_l_2"] = {"target_enable": False}
    warnings = scene.load_document(document(joints, solvers))
    assert [each.targets for each in scene.drivers] == [["default", "upperarm_l_0"], ["default"]]
    said = (
        ["'fin', 'tail'"],
        ["source", "'wag'"],
        ["radius of 0", "'arm'"],
        ["muted", "_2"],
        ["_1"],
        ["controllers"],
    )
    assert len(warnings) == len(said) and all(one(warnings, *words) for words in said)
    wanted = {"arm": solver(["upperarm_l"], [], [(0, 0, 70)], automaticRadius=True)}
    scene.drivers = scene.drivers[:1]
    assert scene.weight_miss(wanted) < 1e-4
    with pytest.warns(UserWarning) as caught:
        first = api.import_pose_drivers(scene.rig, scene.file)[0]
    assert len(caught) == len(said) and "radius of 0" in first.warnings[0]


def test_blend_shapes_drive_the_shape_keys_of_their_names(scene):
    mesh = bpy.data.objects.new("Body", bpy.data.meshes.new("Body"))
    bpy.context.scene.collection.objects.link(mesh)
    mesh.modifiers.new("Armature", "ARMATURE").object = scene.rig
    keys = [mesh.shape_key_add(name=name) for name in ("Basis", "shapes.up", "side")]
    solvers = shoulder(driven_attrs=[[], ["shapes.up"], ["shapes.side", "shapes.lost"]])
    made = [{"blendshape_mesh": "hero:up", "orig_mesh": "hero:Body"}]
    solvers["arm"].pose_keys["upperarm_l_0"] = {"blendshape_data": made}
    assert one(warnings := scene.load(solvers), "shape keys 'lost'") and len(warnings) == 1
    for _ in range(2):
        for number, wanted in enumerate(np.eye(2)):
            scene.pose(solvers["arm"].poses[f"upperarm_l_{number}"], ["upperarm_l"])
            assert_allclose([key.value for key in keys[1:]], wanted, atol=1e-4)
        assert not scene.load_document(scene.save()[0])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mode": "Blend"}, "'mode' in solver 'arm' is 'Blend'. Use one of 'Additive'"),
        ({"radius": "wide"}, "'radius' in solver 'arm' must be a number"),
        ({"drivers": ["upperarm_l", "hand_l"]}, "a matrix for each driver"),
        ({"drivers": ["bicep_tip_l"]}, "rest otherwise|cycle"),
        ({"poses": {"default": {"drivers": [[1, 0, 0, 5] * 4]}}}, "translation in the last row"),
        ({"poses": {"default": {"drivers": [[0] * 15 + [1]]}}}, "a scale of 0"),
    ],
)
def test_a_bad_solver_adds_nothing(scene, keys, message):
    solvers = {"fine": solver(["hand_r"], ["wrist_r"], [(0, 40, 0)])}
    solvers["arm"] = solver(["upperarm_l"], ["bicep_l"], [(0, 0, 70)], **keys)
    with pytest.raises(api.PosewrightError, match=message):
        scene.load(solvers)
    assert not api.pose_drivers(scene.rig) and not scene.rig.animation_data
    assert not any(bone.keys() for bone in scene.rig.data.bones)


def test_a_driver_made_here_is_what_maya_would_have_saved(tmp_path):
    """On a rig that has never met a file, so that the original must give the axes and orients."""
    scene = Scene(tmp_path, **AUTOMATIC)
    solvers = {"e_UERBFSolver": solver(["lowerarm_r"], ["elbow_r"], [(0, 30, -99)], scaled=False)}
    settings = {"radius": radians(60), "normalize": "ALWAYS", "threshold": 0.001}
    driver = api.add_pose_driver(scene.rig, ["lowerarm_r"], name="e", **settings)
    for name, changes in solvers["e_UERBFSolver"].poses.items():
        scene.pose(changes, ["lowerarm_r", "elbow_r"])
        api.add_pose_target(driver, name.replace("default", "Rest"), bones=["elbow_r"])
    assert one(scene.save()[1], "default bone axes")
    found, warnings = scene.save(original=scene.original)
    assert not warnings
    same_solvers(found, document(scene.joints, solvers))


def test_our_drivers_come_back_with_the_same_poses(target, tmp_path):
    bones, file = target.pose.bones, tmp_path / "out.json"

    def at(degrees):
        bones["upper_arm.L"].rotation_quaternion = Quaternion((1, 0, 0.3), radians(degrees))
        bpy.context.view_layer.update()
        return np.array(bones["thumb1.L"].matrix)

    arm = api.add_pose_driver(target, ["upper_arm.L"], rest_target=True, **CORRECTIVE_SETTINGS)
    at(80)
    bones["thumb1.L"].matrix_basis = Matrix.LocRotScale(
        (0.01, 0.02, 0), Quaternion((0, 1, 1), 0.5), (1, 1.2, 0.9)
    )
    api.add_pose_target(arm, "Up", bones=["thumb1.L"], properties=[(target, "color[0]", 0.5)])
    hand = api.add_pose_driver(target, ["hand.R"], eval_bone="upper_arm.R", solver="ADDITIVE")
    api.add_pose_target(hand, "Bent", values=[(1, 0, 0)], curve=[(0, 0), (1, 0.5)])
    api.add_pose_combination([(arm, "Up"), (hand, "Bent")])
    before, warnings = [at(0), at(80)], []
    api.export_pose_drivers(target, file, format=CONNECT, warnings=warnings)
    said = (
        "Directional",
        "Hold",
        "property",
        "combinations",
        "curves",
        "From Rest",
        "muted one",
        "not allow",
    )
    assert len(warnings) == len(said) and all(one(warnings, each) for each in said)
    api.remove_pose_driver(api.pose_drivers(target)[-1])
    assert api.import_pose_drivers(target, file, warnings=warnings) == [arm, hand]
    assert len(warnings) == len(said)
    assert hand.targets == ["Bent"]
    assert_allclose([at(0), at(80)], before, atol=1e-5)


def test_the_buttons_and_the_commands(scene, tmp_path, capfd):
    solvers, blend, back = shoulder(radius=0.0), tmp_path / "hero.blend", tmp_path / "back.json"
    text = json.dumps(document(scene.joints, solvers), indent=2).replace("\n", "\r\n")
    scene.file.write_bytes(text.encode("utf-16"))
    select(scene.rig)
    with pytest.warns(UserWarning):
        api.import_pose_drivers(scene.rig, scene.file)
    assert bpy.ops.posewright.drivers_export_connect(filepath=str(tmp_path / "a")) == {"FINISHED"}
    assert bpy.ops.posewright.drivers_import(filepath=str(tmp_path / "a.json")) == {"FINISHED"}
    assert len(api.pose_drivers(scene.rig)) == 1 and scene.miss(solvers) < 0.005
    assert run(["drivers", "import", str(scene.original), str(scene.file), "-o", str(blend)]) == 0
    assert capfd.readouterr().err.count("radius of 0") == 1
    words = ["drivers", "export", str(blend), "-o", str(back), "--format", "pose-driver-connect"]
    assert run(words) == 0
    same_solvers(json.loads(back.read_text()), json.loads((tmp_path / "a.json").read_text()))
