"""Paths made and taken apart, against those that Blender makes."""

import pytest

from posewright.bridge.anim import data_paths
from posewright.bridge.scene import builders
from support import BRUTE


@pytest.mark.parametrize("name", ["plain", "a.b", 'say "hi"', 'x"]["y', "back\\", "open["])
def test_any_name_survives(empty_scene, name):
    rig = builders.build_armature(BRUTE.skeleton)
    rig.data.bones[0].name = name
    bone = rig.pose.bones[name]
    bone[name] = 0.5
    own, key = data_paths.bone_path(name), data_paths.subscript(name)
    assert own == bone.path_from_id()
    assert rig.path_resolve(own + key) == 0.5
    assert data_paths.split_custom_path(own + key) == (own, name)
    assert data_paths.split_custom_path(key) == ("", name)
    assert data_paths.bone_property(own + key) == (name, name)
    assert data_paths.bone_channel(bone.path_from_id("location")) == (name, "location")
    for other in (key, own, f"{own}.location", f"{own}{key}[0]", f"{own}.constraints{key}"):
        assert data_paths.bone_property(other) is None
