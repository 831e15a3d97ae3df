"""What a pose's thumbnail shows."""

import bpy
import numpy as np
import pytest
import scenes
from mathutils import Quaternion
from numpy.testing import assert_allclose
from posing import channels, scramble, select

from posewright import api
from posewright.bridge.poses import flipbook
from posewright.bridge.scene import builders

RED, BLUE = (0.8, 0.02, 0.02), (0.02, 0.02, 0.8)


@pytest.fixture
def rig(target):
    select(target)
    bpy.context.scene.render.film_transparent = True
    return target


def pixels(pose):
    return np.array(pose.preview.image_pixels_float[:]).reshape(128, 128, 4)


def covered(pose):
    return pixels(pose)[..., 3] > 0.5


def fill(pose):
    """The share of the tile's height or width that the picture spans."""
    return max(np.ptp(each) for each in np.nonzero(covered(pose))) / 127


def colour(pose):
    return pixels(pose)[pixels(pose)[..., 3] > 0.99][:, :3].mean(axis=0)


def curl(rig, side):
    fingers = rig.pose.bones[f"hand.{side}"].children_recursive
    for bone in fingers:
        bone.rotation_quaternion = Quaternion((1, 0, 0), 0.5)
    return [bone.name for bone in fingers]


def camera_at(name, x, y):
    camera = builders.link(name, bpy.data.cameras.new(name))
    camera.location, camera.rotation_euler = (x, y, 0.9), (np.pi / 2, 0, 0)
    return camera


def test_the_posed_part_fills_the_tile_whatever_the_shot_camera_shows(source, rig):
    bpy.context.scene.camera = camera_at("Shot", 0, -20)
    before = scenes.state()["data"]
    left = curl(rig, "L")
    hand, of_all = (api.create_pose(rig, "P", bones=bones) for bones in (left, None))
    rig.pose.bones["upper_arm.L"].rotation_quaternion = Quaternion((1, 0, 0), -1.4)
    rig.pose.bones["hips"].rotation_quaternion = Quaternion((0, 1, 0), 2.0)
    posed = channels(rig)
    right = rig.pose.bones["hand.R"].children_recursive
    hanging = api.create_pose(rig, "P", bones=[*left, *(bone.name for bone in right)])
    body = api.create_pose(rig, "P")
    assert min(fill(hand), fill(body)) > 0.8
    assert not covered(body)[[0, -1]].any()
    assert (covered(hand) != covered(body)).mean() > 0.15
    for same_hand in (of_all, hanging):
        assert (covered(hand) != covered(same_hand)).mean() < 0.03
    assert fill(api.create_pose(source, "Bare bones")) > 0.8
    assert (channels(rig), scenes.state()["data"][2:]) == (posed, before[2:])


def test_a_preview_is_from_in_front_wherever_the_body_faces(rig):
    hips = rig.pose.bones["hips"]
    hips.location.x = 0.1
    front = pixels(api.create_pose(rig, "Front"))
    hips.rotation_quaternion = Quaternion((0, 1, 0), 2.0)
    assert np.abs(pixels(api.create_pose(rig, "Turned")) - front).mean() < 0.01


def test_workbench_colours_and_the_background_on_the_poses_own_frame(rig):
    scene = bpy.context.scene
    scene.display.shading.color_type, scene.world = "SINGLE", bpy.data.worlds.new("World")
    for frame, own, behind in ((1, RED, BLUE), (9, BLUE, (0.2, 0.2, 0.2))):
        scene.display.shading.single_color, scene.world.color = own, behind
        scene.display.shading.keyframe_insert("single_color", frame=frame)
        scene.world.keyframe_insert("color", frame=frame)
    scenes.go_to(1)
    pose = api.create_pose(rig, "P")
    assert colour(pose)[0] > 3 * colour(pose)[2]
    scenes.go_to(9)
    api.refresh_preview(rig, pose, own_frame=False)
    assert colour(pose)[2] > 3 * colour(pose)[0]
    scene.render.film_transparent = False
    api.refresh_preview(rig, pose)
    assert_allclose(pixels(pose)[0, 0], (0.15, 0.15, 0.91, 1), atol=0.01)  # BLUE, in sRGB


def test_a_camera_with_its_markers_and_keys(rig):
    scene = bpy.context.scene
    near, aside = camera_at("Near", 0, -9), camera_at("Aside", 0.9, -9)
    for frame, camera in ((1, near), (9, aside)):
        scene.timeline_markers.new("Cut", frame=frame).camera = camera
    for frame, lens in ((1, 50), (5, 25)):
        near.data.lens = lens
        near.data.keyframe_insert("lens", frame=frame)
    scenes.go_to(5)
    pose = api.create_pose(rig, "P", view="CAMERA")
    wide = fill(pose)
    scenes.go_to(1)
    assert fill(api.create_pose(rig, "P", view="CAMERA")) == pytest.approx(2 * wide, abs=0.06)
    scenes.go_to(9)
    scramble(rig, 4)
    posed = channels(rig)
    api.refresh_preview(rig, pose, view="CAMERA")
    assert (fill(pose), channels(rig), scene.camera) == (wide, posed, aside)
    api.refresh_preview(rig, pose, own_frame=False, view="CAMERA")
    assert np.nonzero(covered(pose))[1].mean() < 45

    # Automatic keeps a camera that shows the pose well, here from behind.
    scene.timeline_markers.clear()
    scene.camera = behind = camera_at("Behind", 0, 9)
    behind.rotation_euler.z, behind.data.lens = np.pi, 25 * 0.85 / wide
    api.refresh_preview(rig, pose, view=behind)
    chosen = pixels(pose)
    api.refresh_preview(rig, pose)
    assert_allclose(pixels(pose), chosen, atol=0.02)


def test_a_snippet_moves_until_its_thumbnail_is_replaced(source, tmp_path):
    select(source)
    bpy.context.scene.render.film_transparent = True
    snippet = api.copy_pose(api.create_snippet(source, "Steps", 1, 17, library=tmp_path))
    shown = flipbook.read(snippet).view(np.uint8).reshape(8, 128, 128, 4)[:, :, 9:-9, 3] > 127
    assert (shown[1:] != shown[:-1]).any(axis=(1, 2)).all()
    assert np.ptp([np.nonzero(each)[1].mean() for each in shown]) < 12  # though the walk travels
    assert covered(snippet)[:, 0].all()  # the edge of the film

    picture = bpy.data.images.new("Picture", 300, 100)
    thirds = np.repeat([(1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1)], 100, axis=0)
    picture.pixels = np.tile(thirds, (100, 1)).ravel()
    picture.save(filepath=str(tmp_path / "wide.png"))
    api.load_preview(snippet, tmp_path / "wide.png")
    assert_allclose(colour(snippet), (0, 1, 0), atol=0.02)
    assert flipbook.read(snippet) is None


def test_a_preview_keeps_what_is_not_keyed_yet(source, rig):
    scenes.go_to(5)
    source.pose.bones["Head"].location.x = 0.5
    before = channels(source)
    for each in (source, rig):
        api.create_pose(each, "P")
        bpy.context.view_layer.update()
        assert channels(source) == before


def test_a_view_or_a_picture_that_cannot_be_had(rig, tmp_path):
    (tmp_path / "text.png").write_text("no picture")
    for view, words in (("CAMERA", "no camera"), ("VIEWPORT", "no 3D viewport"), (rig, "'view'")):
        with pytest.raises(api.PosewrightError, match=words):
            api.create_pose(rig, "P", view=view)
    assert not bpy.data.actions
    with pytest.raises(api.PosewrightError, match=r"text\.png' as a picture"):
        api.load_preview(api.create_pose(rig, "P", preview=False), tmp_path / "text.png")
    assert "text.png" not in bpy.data.images


def test_a_rig_in_rest_position_is_pictured_posed_and_warned_of(rig):
    pose = api.create_pose(rig, "P", bones=curl(rig, "L"))
    posed, rig.data.pose_position = pixels(pose), "REST"
    api.refresh_preview(rig, pose)
    assert_allclose(pixels(pose), posed, atol=0.02)
    assert "Rest Position" in api.apply_pose(rig, pose).warnings[0]
