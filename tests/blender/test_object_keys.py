"""A result that moves the object warns of whatever overrules those keys, and of nothing else."""

import bpy
import numpy as np
import pytest
import scenes

from posewright import api
from posewright.bridge.io import file_export
from posewright.bridge.scene import builders
from posewright.core.formats import bvh
from support import WALK


def warnings_of(report):
    return [each for each in report.warnings if "overrule the keys that move it" in each]


def limit(rig, **values):
    constraint = rig.constraints.new("LIMIT_LOCATION")
    constraint.use_min_y = constraint.use_max_y = True
    for name, value in values.items():
        setattr(constraint, name, value)
    return constraint


def copy(rig, kind):
    constraint = rig.constraints.new(kind)
    constraint.target = builders.link("Post", None)
    return constraint


def drive(owner, path, *index, expression="0.5"):
    curve = owner.driver_add(path, *index)
    curve.driver.expression = expression
    return curve


def limit_later_by_a_driver(rig):
    drive(limit(rig, influence=0.0), "influence", expression="frame > 50")


def limit_later_by_a_strip(rig):
    constraint = limit(rig)
    for frame, influence in ((97, 1.0), (1, 0.0)):
        constraint.influence = influence
        constraint.keyframe_insert("influence", frame=frame)
    data = rig.animation_data
    data.nla_tracks.new().strips.new("Fade", 1, data.action)
    data.action = None


# How to rig the object, and what the warning names, if the rigging changes the motion.
RIGGINGS = {
    "limit": (limit, "'Limit Location'"),
    "copied location": (lambda rig: copy(rig, "COPY_LOCATION"), "'Copy Location'"),
    "driven influence": (limit_later_by_a_driver, "'Limit Location'"),
    "keyed influence": (limit_later_by_a_strip, "'Limit Location'"),
    "driven location": (lambda rig: drive(rig, "location", 1), "'location'"),
    "driven rotation": (lambda r: drive(r, "rotation_euler", 2, expression="frame"), "'rotation_"),
    "driven delta": (lambda r: drive(r, "delta_location", 1, expression="frame"), "'delta_loc"),
    "disabled": (lambda rig: limit(rig, enabled=False), None),
    "no influence": (lambda rig: limit(rig, influence=0.0), None),
    "no target": (lambda rig: rig.constraints.new("COPY_LOCATION"), None),
    "copied scale": (lambda rig: copy(rig, "COPY_SCALE"), None),
    "muted driver": (lambda rig: setattr(drive(rig, "location", 1), "mute", True), None),
    "unused rotation": (lambda rig: drive(rig, "rotation_quaternion", 1), None),
}


@pytest.mark.parametrize("rigging", RIGGINGS)
def test_a_retarget_warns_if_and_only_if_blender_plays_another_motion(source, target, rigging):
    rig_up, named = RIGGINGS[rigging]
    target.rotation_mode = "XYZ"
    api.retarget(source, target, root_motion="OBJECT")
    free = scenes.joints(target, (1, 60, 97))
    api.remove_stack(target)
    scenes.go_to(1)

    rig_up(target)
    warnings = warnings_of(api.retarget(source, target, root_motion="OBJECT"))
    overruled = np.abs(scenes.joints(target, (1, 60, 97)) - free).max() > 1e-3
    assert overruled == (named is not None)
    assert [named in each and "'Brute'" in each for each in warnings] == ([True] if named else [])


@pytest.mark.parametrize("rigging", ["limit", "driven location"])
def test_a_warp_warns_too_and_a_result_on_the_bones_does_not(source, target, rigging):
    for rig in (source, target):
        RIGGINGS[rigging][0](rig)
    assert not warnings_of(api.retarget(source, target))
    assert warnings_of(api.warp(target, speed_scale=1.2, root_motion="OBJECT"))
    assert not warnings_of(api.warp(source, speed_scale=1.2))
    assert warnings_of(api.warp(source, speed_scale=1.2, root_motion="OBJECT"))


@pytest.mark.long
def test_a_batch_warns_for_each_clip(target, tmp_path):
    limit(target)
    bpy.context.view_layer.update()
    file_export.export(rig := tmp_path / "rig.blend", target)
    (clip := tmp_path / "walk.bvh").write_text(bvh.dumps(WALK.take(np.arange(17))))
    report = api.batch([clip], rig, tmp_path / "out", root_motion="OBJECT", jobs=1)
    assert [len(warnings_of(each)) for each in report.clips] == [1]
