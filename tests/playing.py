"""Compare what an engine plays of an exported walk with what Blender evaluates."""

import bpy
import engines
import numpy as np
import scenes
from game_files import read_glb
from numpy.testing import assert_allclose

BONES = ["hips", "head", "hand.L", "toe.R", "index3.R"]
FRAMES = np.array([1, 12, 31, 58, 96])
TIMES = (FRAMES - 1) / 30
NEAR = 1.2e-3  # metres: the default tolerance on this leg, and rounding


def the_rig():
    (rig,) = (obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE")
    return rig


def in_blender(frames=FRAMES, rig=None):
    """The joints, and the corners of the box around the skin."""
    rig = rig or the_rig()
    skins = [scenes.skin(rig, frame) for frame in frames]
    return scenes.joints(rig, frames, BONES), np.array([(s.min(0), s.max(0)) for s in skins])


def assert_plays(character, clip, wanted, times=TIMES, **more):
    played, scale = engines.play(character, clip, times, **more), 0.01 ** (clip.suffix == ".fbx")
    assert_allclose(engines.joints(played, BONES, scale), wanted[0], atol=NEAR)
    assert_allclose(engines.boxes(played, scale), wanted[1], atol=3 * NEAR)
    return played


def keyed(path, number=0):
    document = read_glb(path)[0]
    targets = (channel["target"] for channel in document["animations"][number]["channels"])
    return {(document["nodes"][each["node"]]["name"], each["path"]) for each in targets}
