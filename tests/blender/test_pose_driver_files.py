"""Version 2 of the pose drivers' JSON, and the commands that check and solve approved shapes."""

import json

import bpy
import pytest
from mathutils import Quaternion

from posewright import api
from posewright.bridge.io import file_export, file_import
from posewright.cli.main import run
from posewright.core.pose_driver.settings import CORRECTIVE_SETTINGS
from posewright.services.pose_driver import store

BONES = ("upper_arm.L", "forearm.L")


def bend(rig, angle):
    for name in BONES:
        rig.pose.bones[name].rotation_quaternion = Quaternion((1, 0, 0), angle)
    bpy.context.view_layer.update()


@pytest.fixture
def rig(target):
    """A shoulder, an elbow, and a combination of them that drives a shape key."""
    mesh, factors = target.children[0], []
    for name in ("Basis", "Both"):
        mesh.shape_key_add(name=name, from_mix=False).value = 0
    bend(target, 1)
    for bone, name in zip(BONES, ("Shoulder", "Elbow"), strict=True):
        driver = api.add_pose_driver(
            target, [bone], name=name, rest_target=True, **CORRECTIVE_SETTINGS
        )
        api.add_pose_target(driver, "Bent")
        factors.append((driver, "Bent"))
    api.edit_pose_target(*api.add_pose_combination(factors, "Both"), shape_keys=[(mesh, "Both")])
    return target


@pytest.fixture
def file(rig, tmp_path):
    api.export_pose_drivers(rig, path := tmp_path / "drivers.json", api.pose_drivers(rig)[2:])
    return path


def edit(file, change):
    document = json.loads(file.read_text())
    change(document["drivers"])
    file.write_text(json.dumps(document))


def definitions(rig):
    return sorted((store.definition(each) for each in api.pose_drivers(rig)), key=lambda d: d.name)


def clear(rig):
    for driver in api.pose_drivers(rig)[::-1]:
        api.remove_pose_driver(driver)


def test_a_combination_travels_with_its_parents_in_any_order(rig, file):
    before = definitions(rig)
    assert json.loads(file.read_text())["version"] == 2
    clear(rig)
    edit(file, list.reverse)
    assert [d.name for d in api.import_pose_drivers(rig, file)] == [
        "Shoulder + Elbow",
        "Elbow",
        "Shoulder",
    ]
    assert definitions(rig) == before and not api.check_pose_drivers(rig)
    bend(rig, 0.5)
    assert rig.children[0].data.shape_keys.key_blocks["Both"].value == pytest.approx(0.25, abs=1e-5)


def test_a_parent_may_be_the_rigs_and_must_be_somewhere(rig, file):
    before = definitions(rig)
    edit(file, lambda rows: rows.pop(0))
    api.remove_pose_driver(api.pose_drivers(rig)[2])
    api.import_pose_drivers(rig, file)
    assert definitions(rig) == before
    clear(rig)
    with pytest.raises(api.PosewrightError, match="needs 'Shoulder', which neither"):
        api.import_pose_drivers(rig, file)
    assert not api.pose_drivers(rig)


def test_a_target_that_a_combination_needs_goes_only_with_it(rig, file):
    def rework(rows):
        rows[0]["threshold"] = 0.5
        rows[1]["targets"][1]["name"] = rows[2]["targets"][0]["factors"][1] = "Folded"
        rows[1]["targets"].append({"name": "Back", "sources": [{"rotation": [-1, 0, 0]}]})

    before = definitions(rig)
    edit(file, rework)
    whole = file.read_text()
    edit(file, list.pop)
    with pytest.raises(api.PosewrightError, match="lack a target that 'Both' combines"):
        api.import_pose_drivers(rig, file)
    assert definitions(rig) == before
    file.write_text(whole)
    assert api.import_pose_drivers(rig, file)[1].targets == ["Rest", "Folded", "Back"]
    bend(rig, 1)
    assert not api.check_pose_drivers(rig)
    assert rig.children[0].data.shape_keys.key_blocks["Both"].value == pytest.approx(1, abs=1e-5)


def test_drift_is_listed_and_solved(rig, tmp_path, capfd):
    def command(*words):
        capfd.readouterr()
        assert run(["drivers", *map(str, words), "--json"]) == 0
        return json.loads(capfd.readouterr().out)

    mesh, blend, solved = rig.children[0], tmp_path / "in.blend", tmp_path / "out.blend"
    group = mesh.vertex_groups[BONES[1]]
    vertex = next(
        v.index
        for v in mesh.data.vertices
        if any(g.group == group.index and g.weight > 0.9 for g in v.groups)
    )
    mesh.data.shape_keys.key_blocks["Both"].data[vertex].co.z += 0.02
    api.approve_correctives(rig)
    assert not api.check_pose_drivers(rig)
    mesh.vertex_groups[BONES[0]].add([vertex], 1.0, "REPLACE")
    (problem,) = api.check_pose_drivers(rig)
    assert "approved pose of 'Both' has moved" in problem
    file_export.save_session(blend)
    file_import.clear_session()
    assert command("list", blend)["warnings"] == [problem]
    assert command("solve", blend, "-o", solved)["keys"] == ["Both"]
    assert not command("list", solved)["warnings"]
