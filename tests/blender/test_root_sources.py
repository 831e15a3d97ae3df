import runpy
from pathlib import Path

import numpy as np
import pytest
import scenes
from numpy.testing import assert_allclose
from rooted import FIGURE, LUNGE, ROOT, STAND, moved, ramp

from posewright import api
from posewright.bridge.scene import builders
from posewright.core.math import vec
from posewright.services.demo.character import build_character
from support import ACTOR_FIGURE, BRUTE, IN_PLACE

SCALE = BRUTE.build.leg / FIGURE.build.leg


def playing(clip):
    rig = builders.build_armature(clip.skeleton)
    builders.key_clip(rig, clip, "Clip")
    return rig


def root_of(rig, count):
    return scenes.joints(rig, range(1, count + 1), ["root"])[:, 0]


@pytest.mark.parametrize(("start", "turn"), [((0, 0, 0), 0.0), ((3, 2, 0), 1.0)])
def test_root_motion_on_the_sources_object_is_copied(empty_scene, start, turn):
    source, target = scenes.actor(IN_PLACE), build_character(BRUTE)
    way = np.outer(vec.smoothstep(np.arange(33), 8, 24), 1.2 * vec.FORWARD)
    source.rotation_euler.z = turn
    for frame, place in enumerate(way @ np.array(source.rotation_euler.to_matrix()).T + start, 1):
        source.location = place
        source.keyframe_insert("location", frame=frame)
    api.retarget(source, target, root_motion="ROOT", start_at_character=True)
    assert_allclose(root_of(target, 33), way * BRUTE.build.leg / ACTOR_FIGURE.build.leg, atol=2e-3)
    assert target.pose.bones["root"].matrix_basis.to_quaternion().angle < 1e-3


def test_a_root_goes_to_the_object_and_back(empty_scene):
    source, target = playing(LUNGE), build_character(BRUTE)
    api.retarget(source, target, root_motion="OBJECT")
    api.apply_stack(target)
    api.warp(target, root_motion="ROOT")
    assert_allclose(root_of(target, 41), LUNGE.positions[:, ROOT] * SCALE, atol=2e-3)
    assert target.matrix_world.translation.length < 1e-6


def test_a_sequence_of_rooted_clips_has_a_root_that_does_not_jump(empty_scene):
    step = moved(STAND, ramp(10, 30, 0.8 * vec.FORWARD))
    source, target = playing(step), build_character(BRUTE)
    clip = api.SequenceClip(source=source)
    count = api.sequence(target, [clip, clip], root_motion="ROOT").frame_end
    root, hips = scenes.joints(target, range(1, count + 1), ["root", "hips"]).swapaxes(0, 1)
    assert root[-1, 1] < -1.2 * SCALE
    assert vec.norm(np.diff(root, axis=0)).max() < 0.06
    assert vec.norm((hips - root) * vec.FLAT).max() < 0.25


@pytest.mark.long
def test_a_set_of_game_clips_keeps_its_roots_and_still_meets(empty_scene, corpus):
    measure = runpy.run_path(Path(__file__).parents[2] / "scripts/benchmark_root.py")["measure"]
    rigs = corpus / "rigs"
    found = measure(rigs / "quaternius.glb", rigs / "m2m_female.glb", start_at_character=True)
    assert len(found["root"]) == 46
    assert sum(a != b for a, b in found["hips"]) > 20
    for part in ("root", "hips", "hands", "feet"):
        assert {key: gap for key, gap in found[part].items() if gap > 1} == {}, part
