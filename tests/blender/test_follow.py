"""Follow, against a bake with Foot IK off. Both are read from Blender's evaluated pose."""

import math

import bpy
import numpy as np
import pytest
import scenes
from following import JUMPS, assert_alike, baked_twin, camera_at, pose, turn
from numpy.testing import assert_allclose

import posewright
from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.bridge.scene.builders import duplicate as twin
from posewright.core.anim.clip import Clip
from posewright.services.demo.character import build_character
from posewright.services.follow import handlers as follow_handlers
from posewright.services.follow.lifecycle import start_following
from support import BRUTE, LANKY, SPROUT, WALK


def listening():
    handlers = (*bpy.app.handlers.frame_change_post, *bpy.app.handlers.depsgraph_update_post)
    return any(each.__module__ == follow_handlers.__name__ for each in handlers)


@pytest.mark.parametrize("lod", [0, 1, 2, 3, 5])
def test_it_equals_a_bake_at_each_level(source, target, lod):
    baked = baked_twin(source, target, lod=lod)
    api.follow(source, target, lod)
    assert_alike(target, baked, [1, 2, 3, *JUMPS])
    assert target.animation_data is None


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"start_at_character": True, "turn": 0.4},
        {"scale": 0.7, "floor": 0.2},
        {"reference": "REST", "target_facing": "X", "body_contact": False},
        {"hands_together": 1.0, "hands_on_floor": 1.0, "arm_spacing": 0.3},
    ],
)
def test_anywhere_and_with_any_settings(source, target, settings):
    source.location, source.rotation_euler.z = (3, 1, 0), -2.0
    target.location, target.rotation_euler.z, target.scale = (2, -1, 0.5), 1.3, (1.4, 1.4, 1.4)
    baked = baked_twin(source, target, **settings)
    api.follow(source, target, 0, **settings)
    assert_alike(target, baked)


def test_rotation_modes_and_inheritance(source, target):
    modes = ["XYZ", "AXIS_ANGLE", "ZXY", "QUATERNION"]
    for number, bone in enumerate(target.pose.bones):
        bone.rotation_mode = modes[number % 4]
    target.data.bones["head"].use_inherit_rotation = False
    target.data.bones["hips"].use_local_location = False
    for lod in (0, 2):
        follower, baked = twin(target), baked_twin(source, target, lod=lod)
        api.follow(source, follower, lod)
        assert_alike(follower, baked)


@pytest.mark.parametrize("lod", [0, 2, 3])
def test_limbs_that_hang_from_the_spine_and_the_neck(source, target, lod):
    def rehang(bone):
        bones = target.data.edit_bones
        if bone.name.startswith(("clavicle", "shoulder")):
            bone.use_connect, bone.parent = False, bones["neck"]
        elif bone.name.startswith("thigh"):
            bone.use_connect, bone.parent = False, bones["spine1"]

    scenes.edit_bones(target, rehang)
    target.pose.bones["forearm.L"].scale = (1.2, 1.2, 1.2)
    target.pose.bones["forearm.L"].keyframe_insert("scale", frame=1)
    baked = baked_twin(source, target, lod=lod)
    api.follow(source, target, lod)
    assert_alike(target, baked, JUMPS[:3])


def test_one_batch_serves_a_crowd_with_several_sources(source, target):
    other = scenes.actor(WALK.take(np.arange(20, 97)))
    other.location, other.rotation_euler.z = (5, 5, 0), 2.0
    crowd = [twin(target) for _ in range(4)]
    for number, rig in enumerate(crowd):
        rig.location.x, rig.rotation_euler.z, rig.scale = number, number, [1 + number / 4] * 3
    leads = [source, other] * 2
    baked = [baked_twin(leads[n], rig, lod=n) for n, rig in enumerate(crowd)]
    for lod, rig in enumerate(crowd):
        api.follow(leads[lod], rig, lod)
    assert len({follow_handlers.new_preparer().stored(rig).setup for rig in crowd}) == 1
    for pair in zip(crowd, baked, strict=True):
        assert_alike(*pair, JUMPS[:3])


def test_a_pinned_hand(source, target):
    handle = builders.link("Handle", None)
    for frame in (1, 97):
        handle.location = (0.5, -0.3 - frame / 33, 1.2)
        handle.keyframe_insert("location", frame=frame)
    target.location.x, target.rotation_euler.z = 0.2, 0.3
    pins = [api.Pin("L", handle, 20, 60)]
    baked, free = baked_twin(source, target, pins=pins), baked_twin(source, target)
    api.follow(source, target, 0, pins=pins)
    assert_alike(target, baked, [5, 16, 40])
    assert np.abs(pose(target) - pose(free)).max() > 0.1


def test_a_source_posed_by_hand(target):
    source = build_character(LANKY)
    source.name = "Puppet"
    api.follow(source, target, 0)
    forearm = LANKY.skeleton.names[LANKY.bones["forearm.L"]]
    hand, before = target.pose.bones.find("hand.L"), pose(target)
    turn(source, forearm, 1.0)
    assert np.linalg.norm(pose(target)[hand, :3, 3] - before[hand, :3, 3]) > 0.1
    turn(source, forearm, 0.0)
    assert_allclose(pose(target), before, atol=1e-5)


def test_a_leading_t_pose_is_skipped_until_it_is_posed(target):
    rest = Clip.at_rest(WALK.skeleton)
    arrays = [
        np.concatenate([getattr(rest, n), getattr(WALK, n)]) for n in ("rotations", "positions")
    ]
    source = scenes.actor(Clip(WALK.skeleton, *arrays, WALK.fps))
    baked = baked_twin(source, target)
    api.follow(source, target, 0)
    assert_alike(target, baked, [3, 2, 1])
    turn(source, WALK.skeleton.names[3])
    assert np.abs(pose(target) - pose(baked)).max() > 0.1


@pytest.mark.parametrize("how", ["eye", "disabled", "excluded"])
def test_a_hidden_source_still_leads(source, target, how):
    baked = baked_twin(source, target)
    api.follow(source, target, 0)
    if how == "eye":
        source.hide_set(True)
    elif how == "disabled":
        source.hide_viewport = True
    else:
        bpy.context.scene.collection.children.link(away := bpy.data.collections.new("Away"))
        away.objects.link(source)
        bpy.context.scene.collection.objects.unlink(source)
        bpy.context.view_layer.layer_collection.children["Away"].exclude = True
    assert_alike(target, baked)


def test_followers_of_followers_and_a_loop(source, target):
    last = build_character(SPROUT)
    target.location, target.rotation_euler.z, target.scale = (2, -1, 0), 1.3, (1.4, 1.4, 1.4)
    baked = baked_twin(baked_twin(source, target), last, body_contact=False)
    api.follow(target, last, 0, body_contact=False)
    api.follow(source, target, 0, body_contact=False)
    assert_alike(last, baked)
    before = scenes.state()
    with pytest.raises(api.PosewrightError, match="loop"):
        api.follow(last, source)
    with pytest.raises(api.PosewrightError, match="itself"):
        api.follow(source, source)
    assert scenes.state() == before
    api.bake_follow(last)
    assert_alike(last, baked)


@pytest.mark.parametrize("persistent", [False, True])
def test_a_rendered_animation(source, target, tmp_path, persistent):
    """The follower has keys of its own, and shares its armature with a baked rig."""
    last = build_character(SPROUT)
    middle = baked_twin(source, target)
    pairs = [(target, middle), (last, baked_twin(middle, last))]
    api.follow(source, target, 0)
    api.follow(target, last, 0)
    target.pose.bones["hips"].keyframe_insert("location", frame=1)
    target.posewright_follow.keyframe_insert("level", frame=1)
    for rig in (target, middle):
        rig["shrink"] = 1.0
        driver = rig.children[0].driver_add("scale", 2).driver
        driver.type, variable = "SUM", driver.variables.new()
        variable.targets[0].id, variable.targets[0].data_path = rig, '["shrink"]'
        for frame, rig["shrink"] in ((25, 0.5), (1, 1.0)):
            rig.keyframe_insert('["shrink"]', frame=frame)
    scene = bpy.context.scene
    render = scene.render
    render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    render.resolution_x = render.resolution_y = 64
    render.use_persistent_data = persistent
    scene.frame_start, scene.frame_end, scene.frame_step = 5, 25, 10
    camera_at(5, -1, 1).rotation_euler = (math.pi / 2, 0, math.pi / 2)
    render.film_transparent = True

    def pictures(name, side):
        for pair in pairs:
            for number, rig in enumerate(pair):
                rig.children[0].hide_render = number != side
        render.filepath = str(tmp_path / name)
        bpy.ops.render.render(animation=True)
        files = sorted(tmp_path.glob(f"{name}*"))
        return np.array([bpy.data.images.load(str(file)).pixels[:] for file in files])[:, 3::4]

    bpy.ops.mesh.primitive_cube_add(size=0.3)
    _, shape = (bpy.context.object.shape_key_add() for _ in range(2))
    shape.data[0].co.y = -2
    for frame, shape.value in ((25, 1), (1, 0)):
        shape.keyframe_insert("value", frame=frame)
    live = pictures("live", 0)
    for rig in (target, last):
        api.stop_following(rig)
    keyed = pictures("keyed", 1)
    assert (keyed[0] != keyed[1]).sum() > 50
    assert (keyed[1] != keyed[2]).sum() > 50
    assert (live != keyed).sum() <= 2


def test_levels_by_distance_blend_and_ignore_the_order_of_frames(source, target):
    levels = {lod: baked_twin(source, target, lod=lod) for lod in range(4)}
    camera = camera_at(0, 0, 1)
    api.follow(source, target, lod_distance=10)
    for lod, away in enumerate([3, 12, 24, 300]):
        camera.location.x = away
        assert_alike(target, levels[lod], [9])
        assert min(api.follow_status(target).lod, 3) == lod
    poses = []
    for away in np.geomspace(12, 42, 60):
        camera.location.x = away
        bpy.context.view_layer.update()
        poses.append(pose(target))
    steps = np.abs(np.diff(poses, axis=0)).max(axis=(1, 2, 3))
    assert 0 < steps.max() < 0.2 * np.ptp(poses, axis=0).max()
    camera.location.x = 18
    forwards = [(scenes.go_to(frame), pose(target))[1] for frame in (5, 30, 60)]
    backwards = [(scenes.go_to(frame), pose(target))[1] for frame in (60, 30, 5)]
    assert_allclose(forwards, backwards[::-1], atol=1e-6)
    assert api.follow_status(target).lod % 1


def test_a_keyed_level(source, target):
    full, coarse = (baked_twin(source, target, lod=lod) for lod in (0, 2))
    api.follow(source, target, 0)
    for frame, level in ((10, 0), (20, 2)):
        target.posewright_follow.level = level
        target.posewright_follow.keyframe_insert("level", frame=frame)
    assert_alike(target, coarse, [40])
    assert_alike(target, full, [5])


def test_chains_that_are_off_relax_and_the_body_travels(source, target):
    api.follow(source, target, 3)
    start, end = scenes.joints(target, [1, 97], ["hips", "upper_arm.L", "hand.L"])
    assert np.linalg.norm(end[0] - start[0]) > 2
    arm = end[2] - end[1]
    assert arm[2] < -0.8 * np.linalg.norm(arm)


def test_level_3_copies_a_skeleton_that_matches(source):
    target = builders.build_armature(WALK.skeleton)
    api.follow(source, target, 3)
    for frame in JUMPS:
        scenes.go_to(frame)
        assert_allclose(pose(target)[:, :3, :3], pose(source)[:, :3, :3], atol=0.02)


def test_a_baked_level_has_fewer_curves_and_keys(source):
    counts = []
    for lod in range(4):
        rig = build_character(LANKY)
        api.retarget(source, rig, lod=lod)
        counts.append((len(scenes.curves(rig)), sum(map(len, scenes.keys(rig).values()))))
    assert (np.diff(counts, axis=0) < 0).all()


def test_it_keeps_up_with_edits(source, target):
    api.follow(source, follower := twin(target), 0)
    scenes.go_to(3)
    source.rotation_euler.z = 1.0
    builders.key_clip(source, WALK.take(np.arange(10, 97)), "Later")
    assert_alike(follower, baked_twin(source, target), JUMPS[:2])
    follower.posewright.retarget.turn = 0.5
    assert_alike(follower, baked_twin(source, target, turn=0.5), JUMPS[:2])
    copy = twin(follower)
    assert_alike(copy, follower, JUMPS[2:4])
    follower.posewright.chains["arm.L"].target_first = "missing"
    assert "missing" in api.follow_status(follower).error
    assert_alike(copy, baked_twin(source, target, turn=0.5), JUMPS[:2])


def test_renaming_saving_and_reopening(source, target, tmp_path):
    source.rotation_euler.z, target.rotation_euler.z, target.location.z = 0.5, -1.0, 2.0
    baked_twin(source, target).name = "Baked"
    api.follow(source, target, 0)
    source.name, target.name = "Lead", 'Some "one"'
    target.data.bones["head"].name = "skull"
    assert_alike(target, bpy.data.objects["Baked"], [7])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "follow.blend"))
    file_import.clear_session()
    assert not listening()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "follow.blend"))
    assert_alike(bpy.data.objects['Some "one"'], bpy.data.objects["Baked"])
    posewright.unregister()
    assert not listening()
    posewright.register()
    assert_alike(bpy.data.objects['Some "one"'], bpy.data.objects["Baked"])


def test_undo_and_redo(source, target):
    source.rotation_euler.z, target.rotation_euler.z, target.location.z = 0.5, -1.0, 2.0
    baked_twin(source, target).name, name = "Baked", target.name
    target.posewright.source = source
    bpy.context.view_layer.objects.active = target
    bpy.ops.ed.undo_push()
    bpy.ops.posewright.follow()
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    assert not listening()
    assert api.follow_status(bpy.data.objects[name]) is None
    bpy.ops.ed.redo()
    assert_alike(bpy.data.objects[name], bpy.data.objects["Baked"])


@pytest.mark.parametrize("unlink", [False, True])
def test_deleting_the_source_holds_the_pose_and_says_so(source, target, unlink):
    api.follow(source, target, 0)
    scenes.go_to(9)
    held = pose(target)
    (bpy.context.scene.collection.objects.unlink if unlink else bpy.data.objects.remove)(source)
    scenes.go_to(30)
    assert_allclose(pose(target), held)
    assert "is gone" in api.follow_status(target).error
    target.posewright.source = scenes.actor()
    scenes.go_to(50)
    assert not api.follow_status(target).error
    assert np.abs(pose(target) - held).max() > 0.5


def test_stop_puts_back_the_pose_and_costs_nothing(source, target):
    turn(target, "head")
    before = scenes.state()["objects"][target.name]
    assert not listening()
    api.follow(source, target)
    scenes.go_to(20)
    assert listening()
    api.stop_following(target)
    assert not listening()
    assert scenes.state()["objects"][target.name] == before
    with pytest.raises(api.PosewrightError, match="not following"):
        api.stop_following(target)


def test_the_operators_work_on_all_selected(source, target):
    crowd = [target, twin(target), build_character(SPROUT)]
    baked = [baked_twin(source, rig) for rig in crowd]
    first = api.retarget(source, target, root_motion="OBJECT").action
    for obj in bpy.context.scene.objects:
        obj.select_set(obj in (source, *crowd))
    bpy.context.view_layer.objects.active = target
    assert not bpy.ops.posewright.follow_bake.poll()
    bpy.ops.posewright.follow()
    assert all(map(api.follow_status, crowd))
    assert first.use_fake_user
    bpy.ops.posewright.follow_bake()
    assert not listening()
    for pair in zip(crowd, baked, strict=True):
        assert_alike(*pair, JUMPS[:2])


def test_it_says_when_it_removes_warps(source, target):
    api.retarget(source, target)
    assert not start_following(source, [target])
    api.retarget(source, target)
    warped = api.warp(target, speed_scale=1.1).action
    (warning,) = start_following(source, [target])
    assert f"'{warped.name}'" in warning
    assert warped.use_fake_user


def test_bad_input_changes_nothing(source, target):
    stick = builders.build_armature(BRUTE.skeleton.subset([0, 1]))
    before = scenes.state()
    for targets, more, message in [
        ([target, stick], {}, stick.name),
        (target, {"lod": 9}, "'lod' is 9"),
        (target, {"foot_lock": 0.5}, "needs a whole clip"),
        (target.children[0], {}, "not an armature"),
    ]:
        with pytest.raises(api.PosewrightError, match=message):
            api.follow(source, targets, **more)
    assert scenes.state() == before
    assert not listening()


def test_a_newer_format_is_left_alone(source, target):
    api.follow(source, target, 0)
    target.posewright_follow.version += 1
    follow_handlers.refresh()
    assert "newer" in api.follow_status(target).error
    with pytest.raises(api.PosewrightError, match="newer"):
        api.stop_following(target)


def test_a_step_is_refused_until_it_is_baked(source, target):
    api.follow(source, target, 0)
    bpy.context.view_layer.objects.active = target
    with pytest.raises(RuntimeError, match="Bake it first"):
        bpy.ops.posewright.step_add(step="TRAVEL")
    assert api.follow_status(target)
