"""The stack on real clips and rigs, measured from Blender's evaluated pose.

With `-s`, the first test prints the figures that docs/measurements.md sums up.
"""

import bpy
import numpy as np
import pytest
import scenes

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.math import vec
from posewright.services import files, selection
from posewright.services.demo import land

pytestmark = pytest.mark.long

CONTACT_CLIPS = (
    *("cartwheel.bvh", "crawl.bvh", "crouch_to_lie.bvh", "hand_at_face.bvh", "hands_on_hips.bvh"),
    *("kneel.blend", "pushup.blend", "referee_signals.bvh", "sit_cross_legged.blend"),
    *("sit_stool.bvh", "straddle_on_hands.bvh", "wash_self.bvh"),
)


def pair(corpus, clip, rig, action=None):
    """The source, its action if one is named, and the character, with no mesh to evaluate."""
    file_import.open_file(corpus / clip)
    source = selection.pick_armature(None, True)
    chosen, before = selection.pick_action(source, action), set(bpy.data.objects)
    bpy.ops.import_scene.gltf(filepath=str(corpus / "rigs" / rig), loglevel=40)
    (target,) = (obj for obj in set(bpy.data.objects) - before if obj.type == "ARMATURE")
    files.prepare(target, imported=True)
    for obj in bpy.data.objects:
        obj.hide_viewport = obj.type == "MESH"
    return source, chosen, target


@pytest.mark.parametrize("rig", ["m2m_female.glb", "kaykit_mage.glb"])
@pytest.mark.parametrize(
    "clip", ["clips/accad_getup.bvh", *(f"contact/{c}" for c in CONTACT_CLIPS)]
)
def test_a_step_at_neutral_settings_moves_no_joint(corpus, clip, rig):
    source, action, target = pair(corpus, clip, rig)
    report = api.retarget(source, target, action=action, body_contact=False)
    frames = range(report.frame_start, report.frame_end + 1)
    before, roles = scenes.joints(target, frames), api.inspect(target)["roles"]
    leg = scenes.joints(target, frames[:1], [roles[f"{r}.L"] for r in ("thigh", "shin", "foot")])
    leg = vec.norm(np.diff(leg[0], axis=0)).sum()
    side = np.array([-50.0, 50.0])
    floor = builders.build_ground(
        "Floor", *land.grid(lambda x, y: report.floor + 0 * x, side, side)
    )
    steps = {
        "stride": {"speed_scale": 1.0},
        "orientation": {"angle": 0.0},
        "slope": {"ground": floor},
    }
    for name, settings in steps.items():
        api.warp(target, **settings)
        assert target.posewright.steps == {name, "feet"}
        moved = 100 * vec.norm(scenes.joints(target, frames) - before).max() / leg
        print(f"\n{clip:32}{rig:17}{name:12}{moved:.4f}", end="")
        assert moved < 0.1


def test_a_fast_strafe_that_slides_is_warned_of(corpus):
    source, action, target = pair(
        corpus, "rigs/kaykit_mage.glb", "m2m_female.glb", "Running_Strafe_Left"
    )
    report = api.retarget(source, target, action=action)
    assert report.slide > 6
    assert any(each.startswith("A foot slides on frames") for each in report.warnings)


def sequence_along_an_empty(corpus):
    source, _, target = pair(corpus, "rigs/quaternius.glb", "m2m_female.glb")
    data, start = source.animation_data, 1
    actions.assign(source, None)
    for track in list(data.nla_tracks):
        data.nla_tracks.remove(track)
    track = data.nla_tracks.new()
    for name in ("Idle_Loop", "Walk_Loop", "Jog_Fwd_Loop", "Sitting_Enter"):
        strip = track.strips.new(name, start, selection.pick_action(source, name))
        start = int(strip.frame_end) + 1
    capsule = builders.link("Capsule", None)
    for frame, y in ((1, 0.0), (100, -5.0)):
        capsule.location.y = y
        capsule.keyframe_insert("location", frame=frame)
    return source, target, capsule


def test_a_sequence_of_in_place_clips_along_an_empty_is_never_written_broken(corpus):
    source, target, capsule = sequence_along_an_empty(corpus)
    api.retarget(source, target)
    before = scenes.joints(target)
    with pytest.raises(api.PosewrightError, match="has no cycle to repeat"):
        api.warp(target, path=capsule)
    assert np.array_equal(scenes.joints(target), before)
