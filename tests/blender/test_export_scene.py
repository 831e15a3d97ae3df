"""Export from an open scene, as the sidebar does."""

import shutil

import bpy
import engines
import game_files
import numpy as np
import pytest
import scenes
from beasts import DEER
from game_files import read_glb
from mathutils import Matrix
from numpy.testing import assert_allclose
from playing import BONES, FRAMES, NEAR, TIMES, assert_plays, in_blender, keyed

from posewright import api
from posewright.bridge.anim import markers
from posewright.bridge.io import file_export, file_import
from posewright.bridge.scene import builders
from posewright.bridge.system.disk import silenced
from posewright.services.export import stored
from support import IN_PLACE, OPEN_WALK


def fresh_scene():
    file_import.clear_session()
    bpy.context.scene.render.fps = 30


def imported(path):
    fresh_scene()
    assert bpy.ops.posewright.import_character(filepath=str(path)) == {"FINISHED"}
    return bpy.context.view_layer.objects.active


def export(path):
    assert bpy.ops.posewright.export(filepath=str(path)) == {"FINISHED"}
    return path


@pytest.mark.parametrize("kind", ["bare.glb", "mixamo.fbx", None])
def test_layers_and_pose_drivers_are_written_and_nothing_changes(game_file, tmp_path, kind):
    rig = imported(game_file(kind)) if kind else game_files.hero()
    bpy.context.scene.render.fps = 30
    shin, head = rig.pose.bones["shin.L"], rig.pose.bones["head"]
    driver = api.add_pose_driver(rig, ["shin.L"])
    shin.matrix_basis = Matrix.Rotation(1.0, 4, "X")
    api.add_pose_target(driver, "Bent")
    api.add_corrective_shape_key(driver, "Bent", rig.children[0])
    key = rig.children[0].data.shape_keys.key_blocks[-1]
    top = max(range(len(key.data)), key=lambda n: (rig.children[0].matrix_world @ key.data[n].co).z)
    key.data[top].co *= 1.2
    api.retarget(scenes.actor(), rig, root_motion="ROOT")
    api.add_layer(rig)
    head.rotation_quaternion = (0.9, 0.43, 0, 0)
    head.keyframe_insert("rotation_quaternion", frame=30)
    wanted = in_blender(rig=rig)
    weights = [scenes.go_to(frame) or key.value for frame in FRAMES]
    assert np.ptp(weights) > 0.2
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="POSE")
    before = scenes.state(), sorted(bpy.data.materials.keys())
    output = export(tmp_path / f"walk{'.fbx' if kind == 'mixamo.fbx' else '.glb'}")
    assert (scenes.state(), sorted(bpy.data.materials.keys())) == before
    played = assert_plays(output, output, wanted)
    assert played["seconds"] == pytest.approx(3.2)
    assert_allclose([frame["morphs"][key.name] for frame in played["frames"]], weights, atol=0.0011)
    rig.posewright_export.animation_only = True
    lean = export(output.with_stem("lean"))
    assert lean.stat().st_size < output.stat().st_size * 0.8
    assert_plays(output, lean, wanted)


@pytest.mark.parametrize("how", ["moved", "applied", "other axes", "new importer", "saved"])
@pytest.mark.parametrize("kind", ["plain.glb", "plain.fbx"])
def test_the_original_is_kept_however_the_character_came_in(game_file, tmp_path, kind, how):
    original = shutil.copy(game_file(kind), tmp_path / kind)
    rig = imported(original)
    api.retarget(scenes.actor(), rig, root_motion="ROOT", start_at_character=True)
    wanted = in_blender(rig=rig)
    rig = imported(original)
    if how in ("other axes", "new importer"):
        fresh_scene()
        with silenced():
            if kind.endswith("glb"):
                bpy.ops.import_scene.gltf(filepath=str(original), bone_heuristic="TEMPERANCE")
            elif how == "new importer" and "fbx_import" in dir(bpy.ops.wm):
                bpy.ops.wm.fbx_import(filepath=str(original))
            else:
                axes = {"primary_bone_axis": "X", "secondary_bone_axis": "Z"}
                bpy.ops.import_scene.fbx(filepath=str(original), ignore_leaf_bones=True, **axes)
        rig = next(obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE")
        rig.posewright_export.original = str(original)
        original.touch()  # so that it has to be imported again
    elif how == "saved":
        rig.posewright_export.original = f"//{kind}"
        file_export.save_session(tmp_path / "scene.blend")
        file_import.open_file(tmp_path / "scene.blend")
        rig = bpy.data.objects["Brute"]
    else:
        turn = Matrix.Rotation(1, 4, "Z") @ Matrix.Scale(2, 4)
        rig.matrix_world = Matrix.Translation((5, 3, 0)) @ turn @ rig.matrix_world
        if how == "applied":
            rig.children[0].select_set(True)
            bpy.ops.object.transform_apply()
    bpy.context.scene.render.fps = 30
    bpy.context.view_layer.update()
    api.retarget(scenes.actor(), rig, root_motion="ROOT", start_at_character=True)
    before = scenes.state()
    report = api.export(rig, output := tmp_path / f"walk{original.suffix}")
    assert (report.original, scenes.state()) == (original, before)
    assert ["has no root bone" in each for each in report.warnings] == [True]
    played = engines.play(original, output, TIMES)
    found = engines.joints(played, BONES, 0.01 ** kind.endswith("fbx"))
    if how == "applied":  # which moves the origin, and so where the walk starts
        found += wanted[0][0, 0] - found[0, 0]
    assert_allclose(
        found, wanted[0], atol=0.02 if how in ("other axes", "new importer") else 3 * NEAR
    )


def add_bone(rig, deform):
    def add(bone):
        if bone.name == "head":
            new = rig.data.edit_bones.new("hat")
            new.head, new.tail, new.parent, new.use_deform = (0, 0, 2), (0, 0, 3), bone, deform

    scenes.edit_bones(rig, add)


CHANGES = {
    "lacks 'hat'": lambda rig: add_bone(rig, deform=True),
    "'head' is not where": lambda rig: scenes.edit_bones(
        rig, lambda bone: bone.name == "head" and bone.translate(Matrix().col[2].xyz / 50)
    ),
    "has another parent": lambda rig: scenes.edit_bones(
        rig, lambda bone: bone.name == "index3.L" and setattr(bone, "parent", bone.parent.parent)
    ),
    "lacks 'skull'": lambda rig: setattr(rig.data.bones["head"], "name", "skull"),
    "is no longer there": lambda rig: setattr(rig.posewright_export, "original", "gone.glb"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_character_is_written_anew_with_a_warning(game_file, tmp_path, change):
    rig = imported(game_file("bare.glb"))
    CHANGES[change](rig)
    api.retarget(scenes.actor(), rig)
    report = api.export(rig, output := tmp_path / "a.glb")
    assert (report.original, [change in each for each in report.warnings]) == (None, [True])
    names = rig.data.bones.keys()
    played = engines.play(output, output, TIMES)
    assert_allclose(engines.joints(played, names), scenes.joints(rig, FRAMES), atol=NEAR)


def test_controls_may_be_added_and_edits_to_the_mesh_are_named(game_file, tmp_path):
    rig = imported(original := game_file("bare.glb"))
    add_bone(rig, deform=False)
    api.retarget(scenes.actor(), rig)
    output, mesh = tmp_path / "a.glb", rig.children[0].data
    assert (api.export(rig, output).original, api.export(rig, output).warnings) == (original, [])
    for points in (mesh.shape_keys.key_blocks["Smile"].data, mesh.vertices):
        points[3].co.x += 0.1
        (warning,) = api.export(rig, output).warnings
        assert "without your changes to 'Brute Body'" in warning
    assert api.export(rig, output, animation_only=True).warnings == []
    assert api.export(rig, output, original="").original is None
    with pytest.raises(api.PosewrightError, match="would overwrite"):
        api.export(rig, original)


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_chosen_actions_do_not_take_on_each_others_poses(source, target, tmp_path, suffix):
    waving = bpy.data.actions.new("Wave")
    target.animation_data_create().action = waving
    for frame, angle in ((1, 0), (97, 1)):
        target.pose.bones["forearm.L"].matrix_basis = Matrix.Rotation(angle, 4, "X")
        target.pose.bones["forearm.L"].keyframe_insert("rotation_quaternion", frame=frame)
    wanted = [None, in_blender(rig=target)]
    api.retarget(source, target, root_motion="OBJECT").action.posewright_chosen = True
    wanted[0] = in_blender(rig=target)
    bpy.context.view_layer.objects.active, settings = target, target.posewright_export
    settings.clips, settings.format = "CHOSEN", suffix[1:].upper()
    assert bpy.ops.posewright.export_choose(chosen=False) == {"FINISHED"}
    assert not bpy.ops.posewright.export.poll()
    bpy.ops.posewright.export_choose(chosen=True)
    before = scenes.state()
    output = export(tmp_path / f"set{suffix}")
    assert bpy.ops.posewright.export_folder(directory=str(tmp_path / "set")) == {"FINISHED"}
    assert scenes.state() == before
    for number, name in enumerate(["Walk", "Wave"]):
        assert assert_plays(output, output, wanted[number], number=number)["names"][number] == name
        assert_plays(output, tmp_path / "set" / f"{name}{suffix}", wanted[number])
    if suffix == ".glb":
        assert keyed(output, 0) == keyed(output, 1)
        assert keyed(tmp_path / "set" / "Wave.glb") == {("forearm.L", "rotation")}


def test_a_folder_keeps_files_that_export_did_not_write(source, target, tmp_path):
    actions = [api.retarget(source, target).action]
    (path := tmp_path / "Walk.glb").write_text("precious")
    (warning,) = api.export(target, tmp_path, actions=actions).warnings
    assert "Walk.backup-1.glb" in warning
    assert path.with_stem("Walk.backup-1").read_text() == "precious"
    api.export(target, tmp_path, actions=actions, format="bvh")
    assert api.export(target, tmp_path, actions=actions, key_tolerance=1).warnings == []


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_props_hang_and_move_as_in_blender(source, target, tmp_path, suffix):
    target.scale, target.rotation_euler.z, target.location.x = (1.5,) * 3, 0.5, 2
    socket = builders.link("socket", None)
    socket.parent, socket.parent_type, socket.parent_bone = target, "BONE", "hand.L"
    socket.location, socket.scale = (0.1, 0.2, 0), (3, 3, 3)
    tip, hidden, twin = (builders.link(name, None) for name in ("tip", "hidden", "head"))
    tip.parent, hidden.parent, twin.parent = hidden, socket, target
    hidden.location.x, hidden.hide_viewport = 0.1, True
    for frame in (1, 97):
        tip.location.z = frame / 200
        tip.keyframe_insert("location", frame=frame)
    bpy.context.view_layer.update()
    api.retarget(source, target, root_motion="OBJECT")
    api.export(target, output := tmp_path / f"a{suffix}", key_tolerance=0)
    played = assert_plays(output, output, in_blender(rig=target))
    wanted = [
        scenes.go_to(f) or [o.matrix_world.translation[:] for o in (socket, tip)] for f in FRAMES
    ]
    found = engines.joints(played, ["socket", "tip"], 0.01 ** (suffix == ".fbx"))
    assert_allclose(found, wanted, atol=2e-4)
    assert {"hidden", "head Object"} & played["rest"]["joints"].keys() == {"head Object"}


@pytest.mark.parametrize("scale", [(1, 1, 2), (-1, 1, 1)])
def test_an_uneven_or_mirrored_character(source, target, tmp_path, scale):
    api.retarget(source, target)
    api.apply_stack(target)
    target.scale = scale
    wanted = in_blender(rig=target)
    api.export(target, output := tmp_path / "a.glb", key_tolerance=0)
    assert_plays(output, output, wanted)


def test_results_have_markers_that_the_user_can_edit(source, target, tmp_path):
    report = api.retarget(source, target)
    action, first = report.action, min(report.contacts, key=lambda each: each.start)
    assert sorted(markers.read_events(action).contacts, key=str) == sorted(report.contacts, key=str)
    action.pose_markers.new("Whoosh").frame = 9
    action.pose_markers[f"{first.leg} up"].frame = first.end + 1
    action.pose_markers.remove(action.pose_markers["Loop"])
    api.export(target, output := tmp_path / "a.glb")
    events = read_glb(output)[0]["animations"][0]["extras"]["posewright"]
    ends = [round(each["end"] * 30) + 1 for each in events["contacts"] if each["leg"] == first.leg]
    assert (events["loop"], ends[0]) == (False, first.end + 1)
    api.update_stack(target)
    assert sorted(markers.read_events(action).contacts, key=str) == sorted(report.contacts, key=str)
    assert [each.name for each in markers.users_markers(action)] == ["Whoosh"]


@pytest.mark.parametrize(("clip", "loops"), [(IN_PLACE, True), (OPEN_WALK, False)])
def test_an_action_with_no_markers_has_its_events_found(tmp_path, clip, loops):
    api.export(scenes.actor(clip), output := tmp_path / "a.glb")
    events = read_glb(output)[0]["animations"][0]["extras"]["posewright"]
    assert (events["loop"], {each["leg"] for each in events["contacts"]}) == (
        loops,
        {"leg.L", "leg.R"},
    )


def test_presets_choose_the_format_and_the_layout(game_file):
    original, target, found = game_file("bare.glb"), game_files.hero(), {}
    for rig in (target, api.import_character(original)):
        settings = rig.posewright_export
        settings.clips, settings.format = "CHOSEN", "BVH"
        for settings.engine in ("UNREAL", "UNITY", "GODOT", "THREE"):
            found.setdefault(rig == target, []).append(
                (stored.suffix_of(rig), stored.writes_folder(rig))
            )
    assert found[True] == [(".fbx", True), (".fbx", True), (".glb", False), (".glb", False)]
    assert found[False] == [(".glb", True), (".fbx", True), (".glb", False), (".glb", False)]


def test_bad_requests_change_nothing(source, target, tmp_path):
    before, output = scenes.state(), tmp_path / "a.glb"
    walk = source.animation_data.action
    for rig, given, message in (
        (target, {}, "has no action to write"),
        (target, {"actions": [walk]}, "no keys for the bones of 'Brute'"),
        (source, {"actions": []}, "No action is chosen"),
        (source, {"actions": "Walk"}, "give a list"),
        (source, {"animationonly": True}, "Did you mean 'animation_only'"),
        (source, {"key_tolerance": -1}, "must be a number from 0"),
        (source, {"format": "obj"}, "must be one of glb"),
    ):
        with pytest.raises(api.PosewrightError, match=message):
            api.export(rig, output, **given)
    (tmp_path / "b.glb").write_bytes(b"glTF")
    with pytest.raises(api.PosewrightError, match=r"b\.glb"):
        api.import_character(tmp_path / "b.glb")
    assert (scenes.state(), len(list(tmp_path.iterdir()))) == (before, 1)
    source.posewright_export.version = 2
    with pytest.raises(api.PosewrightError, match="newer Posewright"):
        api.export(source, output)


def extras(path, number=0):
    animation = read_glb(path)[0]["animations"][number]
    return animation["name"], animation["extras"]["posewright"]["loop"]


@pytest.mark.parametrize(
    ("name", "loop", "wanted"),
    [
        ("Jab", "AUTO", ("Jab", False)),
        ("Jab", "YES", ("Jab-loop", True)),
        ("Jab_Loop", "AUTO", ("Jab_Loop", True)),
        ("Jab_Loop", "NO", ("Jab_Loop", False)),
        ("Breathe", "AUTO", ("Breathe-loop", True)),
    ],
)
def test_a_blow_that_ends_where_it_began_is_no_loop(target, tmp_path, name, loop, wanted):
    arm, slow = target.pose.bones["upper_arm.L"], name == "Breathe"
    turns = {1: 0, 25: 0.1, 49: 0} if slow else {1: 0, 20: 0, 24: 1.5, 29: 0, 49: 0}
    for frame, angle in turns.items():
        arm.matrix_basis = Matrix.Rotation(angle, 4, "X")
        arm.keyframe_insert("rotation_quaternion", frame=frame)
    target.animation_data.action.name = name
    api.export(target, output := tmp_path / "a.glb", engine="GODOT", repeats=loop)
    assert extras(output) == wanted


@pytest.mark.parametrize("suffix", [".glb", ".fbx", ".vrma"])
def test_a_scene_in_centimetres_gives_a_file_of_the_true_size(source, target, tmp_path, suffix):
    api.retarget(source, target)
    api.apply_stack(target)
    wanted = in_blender(rig=target)
    api.export(target, metres := tmp_path / f"m{suffix}")
    target.scale, bpy.context.scene.unit_settings.scale_length = (100,) * 3, 0.01
    bpy.context.view_layer.update()
    api.export(target, output := tmp_path / f"cm{suffix}")
    if suffix == ".vrma":
        hips = [read_glb(each)[0]["nodes"][0]["translation"] for each in (metres, output)]
        assert_allclose(*hips, atol=1e-4)
    else:
        assert_plays(output, output, wanted)


def test_a_moving_parent_is_written_wherever_the_playhead_is(game_file, tmp_path):
    rig = imported(original := game_file("bare.glb"))
    api.retarget(scenes.actor(), rig)
    rig.parent = cart = builders.link("Cart", None)
    for frame, cart.location.x in ((1, 0), (97, 2)):
        cart.keyframe_insert("location", frame=frame)
    wanted = in_blender(rig=rig)
    api.export(rig, output := tmp_path / "a.glb")
    assert_plays(original, output, wanted)


def test_a_face_alone_is_a_clip_and_an_unkeyed_value_is_kept(tmp_path):
    rig = game_files.hero()
    bpy.context.scene.render.fps, smile = 30, rig.children[0].data.shape_keys.key_blocks["Smile"]
    for frame, smile.value in ((1, 0), (121, 1)):
        smile.keyframe_insert("value", frame=frame)
    api.export(rig, output := tmp_path / "a.glb")
    assert (keyed(output), engines.play(output, output, [])["seconds"]) == (
        {("Brute Body", "weights")},
        4,
    )
    walks = [api.retarget(scenes.actor(), rig).action, api.apply_stack(rig).copy()]
    bpy.context.view_layer.update()
    smile.value = 0.7
    api.export(rig, output, actions=walks)
    bpy.context.view_layer.update()
    assert smile.value == pytest.approx(0.7)


@pytest.mark.parametrize(
    "said", ["Preserve Volume", "Bendy Bones", "skewed", "are hidden", "plug-in"]
)
def test_what_a_game_will_show_differently_is_named(source, target, tmp_path, said):
    api.retarget(source, target)
    (body,), bones = target.children, target.data.bones
    body.modifiers[0].use_deform_preserve_volume = said == "Preserve Volume"
    bones["neck"].bbone_segments, body.hide_viewport = (
        1 + (said == "Bendy Bones"),
        said == "are hidden",
    )
    if said == "skewed":
        scenes.drop_curves(target, lambda path: path.endswith("scale"))
        target.pose.bones["thigh.L"].scale.y, bones["shin.L"].inherit_scale = 1.5, "NONE"
    report = api.export(target, tmp_path / "a.glb", engine="UNITY" if said == "plug-in" else "ANY")
    assert [said in each for each in report.warnings] == [True]


def test_a_layer_is_no_clip_and_an_animal_is_no_avatar(source, target, tmp_path):
    result, layer = api.retarget(source, target).action, api.add_layer(target)
    target.pose.bones["head"].keyframe_insert("rotation_quaternion", frame=5)
    assert [stored.is_listed(each, target) for each in (result, layer)] == [True, False]
    with pytest.raises(api.PosewrightError, match="needs a humanoid"):
        api.export(scenes.animal(DEER, moving=True), tmp_path / "a.vrma")


def test_an_action_that_leaves_the_object_alone_is_not_placed_by_the_playhead(
    source, target, tmp_path
):
    api.retarget(source, target, root_motion="IN_PLACE")
    wanted, on_the_spot = in_blender(rig=target), api.apply_stack(target)
    api.retarget(source, target, root_motion="OBJECT")
    travelling = api.apply_stack(target)
    scenes.go_to(60)
    api.export(target, output := tmp_path / "a.glb", actions=[on_the_spot, travelling])
    assert_plays(output, output, wanted)


def test_a_misshapen_avatar_gets_a_message(tmp_path):
    def damaged(document, nodes):
        game_files.as_vrm(1)(document, nodes)
        document["extensions"]["VRMC_vrm"]["expressions"]["preset"]["happy"] = {
            "morphTargetBinds": [{}]
        }

    rig = imported(game_files.glb(tmp_path / "a.vrm", damaged, game_files.T_POSED))
    api.retarget(scenes.actor(), rig)
    with pytest.raises(api.PosewrightError, match="does not list its bones and expressions"):
        api.export(rig, tmp_path / "a.vrma")


def test_a_moving_prop_may_be_named_like_the_bone_that_holds_it(tmp_path):
    def with_prop(document, nodes):
        nodes["hand.L"]["children"].append(len(document["nodes"]))
        document["nodes"].append({"name": "hand"})

    rig = imported(original := game_files.glb(tmp_path / "hero.glb", with_prop))
    api.retarget(scenes.actor(), rig)
    prop = bpy.data.objects["hand"]
    for frame in (1, 97):
        prop.location.z += frame / 200
        prop.keyframe_insert("location", frame=frame)
    wanted = [scenes.go_to(frame) or [prop.matrix_world.translation[:]] for frame in FRAMES]
    api.export(rig, output := tmp_path / "a.glb")
    played = engines.play(original, output, TIMES)
    assert_allclose(engines.joints(played, ["hand"]), wanted, atol=NEAR)
