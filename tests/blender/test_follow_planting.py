"""Follow with planted feet, as Blender evaluates it."""

import bpy
import gauges
import numpy as np
import pytest
import scenes
import terrains
from beasts import Beast
from following import camera_at, pose, turn
from numpy.testing import assert_allclose

from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene.builders import duplicate as twin
from support import ACTOR_FIGURE, BRUTE, IN_PLACE, stance

ROLES = {key: BRUTE.skeleton.names[bone] for key, bone in BRUTE.bones.items()}


def played(rig, frames):
    return scenes.evaluated(rig, frames)[..., :3, 3]


def gaps(rig, height, last=97):
    """Under each foot on each frame, in % of a leg."""
    return gauges.Walk.of(rig, ROLES, 1, last).gaps(height)


@pytest.mark.parametrize("lod", [0, 1.5, 2])
def test_feet_that_slid_stay_still(source, target, lod):
    api.follow(source, target, lod, scale=1.0)
    assert scenes.slide(target, BRUTE) > 0.1
    target.posewright_follow.plant_feet = True
    assert scenes.slide(target, BRUTE) < 0.02


@pytest.mark.parametrize("name", ["ramp", "ramp down", "hills", "stairs"])
def test_it_walks_on_the_ground_wherever_it_stands(source, target, name):
    target.location, target.rotation_euler.z, target.scale = (1, -0.5, 0), 0.7, (1.2,) * 3
    api.follow(source, target, 0, ground=gauges.ground(name))
    found = gaps(target, gauges.GROUNDS[name])
    assert np.percentile(found, 3) > -1.5
    assert np.percentile(found.min(axis=0), 80) < 1.5
    assert scenes.slide(target, BRUTE) < 0.02


def test_a_frame_is_the_same_however_it_is_reached(source, target):
    api.follow(source, target, 0, scale=1.0, ground=gauges.ground("hills"))
    in_order = played(target, range(1, 98))
    for frame in (70, 69, 20, 90, 1, 55):
        assert_allclose(played(target, [frame])[0], in_order[frame - 1], atol=0.01)
    first = played(target, [56])[0]
    blurred = played(target, [56.25, 55.75, 56, 56.25])
    assert_allclose(blurred[2], first, atol=1e-6)
    assert_allclose(blurred[3], blurred[0], atol=1e-6)
    assert np.abs(blurred - first).max() < 0.05
    scenes.go_to(56)
    target.update_tag()
    assert_allclose(pose(target)[:, :3, 3], first, atol=1e-6)


def test_a_jump_lands_on_the_storey_that_the_walk_reaches(source, target):
    land = bpy.data.collections.new("Land")
    bpy.context.scene.collection.children.link(land)
    land.objects.link(gauges.ground("stairs"))
    bpy.ops.mesh.primitive_plane_add(size=40, location=(0, 0, -0.01))
    land.objects.link(bpy.context.object)
    api.follow(source, target, 0, ground=land)
    jumped = played(target, [97])[0]
    assert_allclose(jumped, played(target, range(1, 98))[-1], atol=0.01)
    assert jumped[1:, 2].min() > 1


def test_a_cycle_in_place_keeps_its_stride(target):
    walker = twin(target)
    api.follow(scenes.actor(), walker, 1, plant_feet=True)
    api.follow(scenes.actor(IN_PLACE), target, 1, plant_feet=True)
    bones = [ROLES["hips"], ROLES["foot.L"]]
    strides = (np.diff(scenes.joints(rig, range(1, 33), bones), axis=1) for rig in (target, walker))
    assert_allclose(*strides, atol=0.005)


def test_a_render_has_the_pose_of_the_viewport(source, target, tmp_path):
    api.follow(source, target, 1, scale=1.0, ground=gauges.ground("ramp"))
    scene, knee, rendered = bpy.context.scene, target.pose.bones[ROLES["shin.L"]], []
    seen = [scenes.go_to(frame) or knee.matrix_basis.copy() for frame in range(1, 51)]
    scenes.go_to(90)
    camera_at(5, -1, 1)
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_percentage, scene.render.filepath = 1, f"{tmp_path}/"
    scene.frame_start, scene.frame_end, scene.render.use_motion_blur = 48, 50, True
    bpy.app.handlers.render_post.append(lambda *_: rendered.append(knee.matrix_basis.copy()))
    try:
        bpy.ops.render.render(animation=True)
    finally:
        bpy.app.handlers.render_post.pop()
    assert_allclose(rendered, seen[47:], atol=0.02)


def test_a_control_rig_plants_its_feet(rigify_file):
    file_import.open_file(rigify_file)
    bpy.context.scene.render.fps = 30
    rig = next(obj for obj in bpy.data.objects if obj.pose and "DEF-toe.L" in obj.pose.bones)
    api.follow(scenes.actor(), rig, 0, scale=1.2, ground=gauges.ground("ramp"))
    toe = scenes.joints(rig, range(1, 98), ["DEF-toe.L"])[:, 0]
    assert np.abs(np.diff(toe, axis=0))[stance(96, "L")].mean() < 0.001
    assert np.abs(toe[:, 2] - terrains.ramp(*toe.T[:2]))[:-1][stance(96, "L")].max() < 0.06


def test_a_crowd_at_any_level_is_on_the_ground(source, target):
    crowd, ground = [target, twin(target), twin(target)], gauges.ground("ramp")
    api.follow(source, crowd, 0, ground=ground)
    for rig, level in zip(crowd, (0, 2.5, 5), strict=True):
        rig.posewright_follow.level, rig.location.y = level, -level
    bpy.context.view_layer.update()
    hips = [scenes.joints(rig, [60], [ROLES["hips"]])[0, 0] for rig in crowd]
    above = [z - terrains.ramp(x, y) for x, y, z in hips]
    assert above == pytest.approx([above[0]] * 3, abs=0.07)


def test_a_source_that_is_posed_by_hand(source, target):
    source.animation_data_clear()
    for bone in source.pose.bones:
        bone.matrix_basis.identity()
    ground = gauges.ground("ramp")
    api.follow(source, target, 0, ground=ground)
    assert np.abs(gaps(target, terrains.ramp, 3)).max() < 1
    ground.location.z = 0.3
    turn(source, ACTOR_FIGURE.skeleton.names[ACTOR_FIGURE.bones["thigh.L"]], -0.9)
    left, right = gaps(target, lambda x, y: terrains.ramp(x, y) + 0.3, 3)
    assert left.min() > 5
    assert np.abs(right).max() < 1


def test_four_legs_lie_along_a_ramp():
    source = scenes.animal(Beast("Dog", 0.5, 0.6, 0.2), moving=True)
    pony = Beast("Pony", 0.9, 1.0, 0.3)
    target = scenes.animal(pony)
    api.follow(source, target, 0, ground=gauges.ground("ramp"))
    for frame in range(1, 30):
        skin = scenes.skin(target, frame)
        assert abs((skin[:, 2] - terrains.ramp(*skin.T[:2])).min()) < 0.02
    rump, withers = scenes.joints(target, [20], ["grupa", "cuello0"])[0]
    assert np.degrees(np.arctan2(*(withers - rump)[[2, 1]] * [1, -1])) == pytest.approx(20, abs=4)


def test_the_bake_has_foot_ik_and_slope(source, target):
    api.follow(source, target, 0, ground=gauges.ground("hills"), release=0.2)
    live = scenes.joints(target, range(1, 98), [ROLES["hips"]])
    report = api.bake_follow(target)
    assert target.posewright.steps == {"feet", "slope", "body"}
    assert target.posewright.feet.release == pytest.approx(0.2)
    assert report.slide < 1
    assert np.abs(scenes.joints(target, range(1, 98), [ROLES["hips"]]) - live).max() < 0.08


def test_bad_input_changes_nothing_and_a_lost_ground_is_named(source, target):
    ground = gauges.ground("ramp")
    before = scenes.state()
    for more, message in [
        ({"ground": "ramp"}, "'ground' is 'ramp'"),
        ({"ground": target.children[0]}, "part of a character"),
        ({"plant_feet": 1}, "true or false"),
        ({"release": 0.2}, "Add plant_feet=True"),
        ({"plant_feet": True, "foothold": 0.1}, "needs a whole clip"),
    ]:
        with pytest.raises(api.PosewrightError, match=message):
            api.follow(source, target, **more)
    assert scenes.state() == before
    api.follow(source, target, ground=ground)
    for collection in ground.users_collection:
        collection.objects.unlink(ground)
    bpy.context.view_layer.update()
    assert "has been deleted" in api.follow_status(target).error
