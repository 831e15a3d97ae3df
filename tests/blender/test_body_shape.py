"""What counts as a character's body, seen in how far its arms are held out. Lengths are metres."""

import json

import bmesh
import bpy
import numpy as np
import pytest
import scenes
from mathutils import Matrix
from reaching import points

from posewright import api
from posewright.bridge.scene import builders
from posewright.cli.main import run
from posewright.services.demo.character import build_character
from posewright.services.demo.figure import STOUT as STOUT_BUILD
from posewright.services.demo.figure import make_figure
from posewright.services.stack import shapes
from support import ACTOR_FIGURE

STOUT = make_figure(STOUT_BUILD)


def spread(source, rig, figure=ACTOR_FIGURE, **settings):
    """The mean distance across between the wrists."""
    api.retarget(source, rig, **settings)
    left, right = (points(rig, figure, f"hand.{side}", range(1, 33, 4)) for side in "LR")
    return (left - right)[:, 0].mean()


def barrel(rig, name, bone="hips", rigid=False):
    """An open tube round the actor's hips, which its hands swing through."""
    mesh, made = bpy.data.meshes.new(name), bmesh.new()
    at = Matrix.Translation(ACTOR_FIGURE.at("hips"))
    bmesh.ops.create_cone(made, segments=24, radius1=0.36, radius2=0.3, depth=0.4, matrix=at)
    made.to_mesh(mesh)
    obj, bone = builders.link(name, mesh), rig.data.bones[ACTOR_FIGURE.bones[bone]]
    obj.parent = rig
    if rigid:
        obj.parent_type, obj.parent_bone = "BONE", bone.name
        obj.matrix_parent_inverse = (
            bone.matrix_local @ Matrix.Translation((0, bone.length, 0))
        ).inverted()
    else:
        obj.vertex_groups.new(name=bone.name).add(range(48), 1.0, "REPLACE")
        obj.modifiers.new("Armature", "ARMATURE").object = rig
    return obj


@pytest.fixture
def rig(source):
    return build_character(ACTOR_FIGURE)


@pytest.mark.parametrize("rigid", [False, True], ids=["skinned", "rigid"])
def test_an_open_outer_layer_counts_until_it_is_excluded(source, rig, rigid):
    bare = spread(source, rig)
    barrel(rig, "Armour", rigid=rigid)
    assert spread(source, rig) > bare + 0.08
    assert spread(source, rig, exclude=["Armour"]) == pytest.approx(bare, abs=1e-4)


@pytest.mark.parametrize("name", ["Skirt", "long_hair.001", "RedCape", "Hidden"])
def test_loose_and_hidden_meshes_are_left_out_until_they_are_included(source, rig, name):
    bare = spread(source, rig)
    barrel(rig, name).hide_render = name == "Hidden"
    assert spread(source, rig) == pytest.approx(bare, abs=1e-4)
    assert shapes.shown_shape(rig, rig.posewright).left_out == (name,)
    assert spread(source, rig, include=[name]) > bare + 0.08


def test_a_part_that_hangs_from_a_bone_through_an_empty_counts(source, rig):
    armour = barrel(rig, "Armour", rigid=True)
    direct, mount = spread(source, rig), builders.link("Mount", None)
    mount.parent, mount.parent_type, mount.parent_bone = rig, "BONE", armour.parent_bone
    mount.matrix_parent_inverse, mount.location = armour.matrix_parent_inverse, (0, 0, 2)
    armour.parent, armour.parent_type, armour.location = mount, "OBJECT", (0, 0, -2)
    armour.matrix_parent_inverse = Matrix()
    assert spread(source, rig) == pytest.approx(direct, abs=1e-3)


def test_a_standard_body_in_place_of_the_mesh_is_warned_of(source, rig):
    report = api.retarget(source, rig, exclude=[name := rig.children[0].name])
    assert report.left_out == [name] and "uses a standard one" in report.warnings[0]
    assert api.retarget(source, rig).left_out == [name]  # the list is the character's
    assert api.retarget(source, rig, exclude=[]).warnings == []


def test_a_vertex_that_is_not_a_number_is_passed_over(source):
    plain, rig = spread(source, build_character(STOUT), STOUT), build_character(STOUT)
    rig.children[0].data.vertices[5].co.x = float("nan")
    assert spread(source, rig, STOUT) == pytest.approx(plain, abs=0.02)


def test_a_prop_in_the_hand_is_left_out_whatever_its_name(source, rig):
    bare = spread(source, rig)
    barrel(rig, "Thing", "hand.L", rigid=True)
    assert spread(source, rig) == pytest.approx(bare, abs=1e-4)


def test_skin_on_a_swinging_chain_is_left_out_until_its_group_is_included(source, rig):
    bare, hips = spread(source, rig), ACTOR_FIGURE.skeleton.names[ACTOR_FIGURE.bones["hips"]]

    def add_chain(bone):
        for name in ("flap", "flap2") if bone.name == hips else ():
            parent, bone = bone, rig.data.edit_bones.new(name)
            bone.head, bone.tail, bone.parent = parent.head, parent.tail, parent

    scenes.edit_bones(rig, add_chain)
    obj = barrel(rig, "Outfit")
    obj.vertex_groups[0].name = "flap"
    obj.vertex_groups.new(name="flap2").add([0], 0.1, "REPLACE")
    assert spread(source, rig) == pytest.approx(bare, abs=1e-4)
    assert spread(source, rig, include=["flap"]) > bare + 0.08


def test_any_vertex_group_can_be_excluded_in_the_sidebar(source, rig):
    bare, name = spread(source, rig), 'Loose "bits"'
    barrel(rig, "Armour").vertex_groups.new(name=name).add(range(48), 1.0, "REPLACE")
    bpy.context.view_layer.objects.active = rig

    def wrist():
        return points(rig, ACTOR_FIGURE, "hand.L", [9])[0, 0]

    assert spread(source, rig) > bare
    wide = wrist()
    bpy.ops.posewright.shape_part_add(name=name)
    assert wrist() < wide - 0.03
    api.apply_stack(rig)
    rig.posewright.source = source
    api.update_stack(rig)
    assert wrist() < wide - 0.03  # the list is the character's
    bpy.ops.posewright.shape_part_remove()
    assert wrist() == pytest.approx(wide, abs=1e-4)


def test_a_margin_holds_the_arms_further_out(source):
    rig = build_character(STOUT)
    wider = spread(source, rig, STOUT, body_margin=0.1) - spread(source, rig, STOUT)
    assert wider > 2 * 0.1 * STOUT.build.leg


def test_a_rig_with_no_mesh_has_a_standard_body(source):
    rig = builders.build_armature(ACTOR_FIGURE.skeleton)
    tucked = {"arm_spacing": np.radians(-20)}
    assert spread(source, rig, **tucked) > spread(source, rig, body_contact=False, **tucked) + 0.1
    assert shapes.shown_shape(rig, rig.posewright).is_standard


@pytest.mark.parametrize("change", ["mirrored", "dense", "far and large"])
def test_the_shape_does_not_depend_on_how_the_mesh_is_stored(source, change):
    plain, rig, size = spread(source, build_character(STOUT), STOUT), build_character(STOUT), 1
    body, made = rig.children[0], bmesh.new()
    made.from_mesh(body.data)
    if change == "mirrored":
        bmesh.ops.delete(made, geom=[v for v in made.verts if v.co.x < -1e-4])
        body.modifiers.new("Mirror", "MIRROR")
        body.modifiers.move(1, 0)
    elif change == "dense":
        bmesh.ops.subdivide_edges(made, edges=made.edges, cuts=4, use_grid_fill=True)
    else:
        rig.location, rig.scale, size = (900, -700, 0), (100, 100, 100), 100
    made.to_mesh(body.data)
    assert spread(source, rig, STOUT) / size == pytest.approx(plain, abs=0.025)


def test_the_shape_is_built_once_for_a_character(source, rig, monkeypatch):
    built, build = [], shapes.shape_for
    monkeypatch.setattr(shapes, "shape_for", lambda *given: built.append(1) or build(*given))
    shapes.forget_shapes()
    for _ in range(2):
        api.retarget(source, rig)
    rig.posewright.body.body_influence = 0.5
    assert len(built) == 1


def test_the_overlay_lies_on_the_posed_skin(source, rig):
    api.retarget(source, rig)
    skin, gaps = scenes.skin(rig, 9), []
    for name, part, lines in shapes.shown_shape(rig, rig.posewright).lines:
        matrix = np.array(rig.matrix_world @ rig.pose.bones[name].matrix)
        drawn = lines[::5, 0] @ matrix[:3, :3].T + matrix[:3, 3]
        gaps.append((part, np.median(np.linalg.norm(drawn[:, None] - skin, axis=2).min(axis=1))))
    assert len({part for part, _ in gaps}) == 14 and max(gap for _, gap in gaps) < 0.06


def test_the_command_line_and_the_batch_page(files, tmp_path, capsys):
    def figures(*flags):
        words = [files / "walk.bvh", files / "brute.glb", "-o", tmp_path / "out.blend", "--json"]
        assert run(["retarget", *map(str, words), *flags]) == 0
        return json.loads(capsys.readouterr().out)

    assert figures("--no-body-contact")["body_depth"] is None
    assert 0 <= figures("--exclude", "head", "--body-margin", "0.01")["floor_depth"] < 2
    report = api.batch(files / "walk.bvh", files / "brute.glb", tmp_path / "batch", jobs=1)
    assert f"<td>{report.clips[0].floor_depth:.2f}" in report.html.read_text()
    assert "In the body" in report.html.read_text() and report.clips[0].body_depth < 2
