"""Tags, descriptions, catalogs and favourites, and pose files that a user has opened."""

import json

import bpy
import pytest
from posing import scramble, select

from posewright import api
from posewright.bridge.io import file_export
from posewright.bridge.poses import assets
from posewright.cli.main import run
from posewright.operators.poses import gallery, poses_tab
from posewright.properties.poses import libraries
from posewright.services.poses import storage

ops = bpy.ops.posewright


@pytest.fixture
def rig(target):
    select(target)
    scramble(target, 1)
    return target


@pytest.fixture
def studio(tmp_path):
    entries = bpy.context.preferences.filepaths.asset_libraries
    entry = entries.new(name="Studio", directory=str(tmp_path))
    yield entry
    poses_tab.state().library = "LOCAL"
    entries.remove(entry)


def make(rig, library, *names, **options):
    return [api.create_pose(rig, n, library=library, preview=False, **options) for n in names]


def names(poses):
    return sorted(pose.name for pose in poses)


@pytest.mark.parametrize("in_library", [False, True])
def test_several_are_tagged_described_moved_and_found(rig, tmp_path, in_library):
    place = tmp_path if in_library else None
    fist, claw = make(rig, place, "Fist", "Claw", tags=["old", "Hand"], catalog="Misc")
    make(rig, place, "Smile", description="A wide grin")
    changes = {"catalog": "Hands/Left", "description": 'Tight "grip"', "favourite": True}
    api.edit_poses([fist, claw], add_tags=[" 手 ", "hand"], remove_tags=["OLD"], **changes)
    api.edit_poses([claw], favourite=False)
    found = {pose.name: pose for pose in api.list_poses(place)}
    assert (found["Fist"].favourite, found["Claw"].tags) == (True, ("Hand", "手"))
    assert (found["Claw"].catalog, found["Claw"].description) == ("Hands/Left", 'Tight "grip"')
    for search, expected in (("left CL", ["Claw"]), ("手", ["Claw", "Fist"]), ("grin", ["Smile"])):
        assert names(api.list_poses(place, search=search)) == expected
    assert api.edit_poses([found["Fist"]], catalog="")[0].catalog == ""
    renamed = api.rename_pose(found["Claw"], "Hook")
    assert api.list_poses(place, search="hook tight 手 hands/left")
    assert api.apply_pose(rig, renamed).bones


def test_if_one_cannot_be_changed_none_is(rig, tmp_path):
    make(rig, None, "In a Scene")
    file_export.save_session(tmp_path / "scene.blend")
    poses = make(rig, tmp_path, "Alone") + api.list_poses(tmp_path / "scene.blend")
    with pytest.raises(api.PosewrightError, match="holds more than pose 'In a Scene'"):
        api.edit_poses(poses, catalog="New", favourite=True)
    for bad, words in (({"add_tags": "one"}, "a list"), ({"add_tags": ["x" * 64]}, "63 bytes")):
        with pytest.raises(api.PosewrightError, match=words):
            api.edit_poses(poses[:1], **bad)
    assert {(pose.tags, pose.catalog) for pose in api.list_poses(tmp_path)} == {((), "")}
    assert not (tmp_path / "blender_assets.cats.txt").exists()


def test_a_poses_file_can_be_opened_pasted_into_and_saved(rig, tmp_path):
    first, copied = make(rig, tmp_path, "First")[0], make(rig, tmp_path / ".away", "Pasted")[0]
    assert not first.file.name.endswith(".asset.blend")  # which the Asset Browser will not open
    expected = storage.load(copied, None).bones["head"][".location"]
    bpy.ops.wm.open_mainfile(filepath=str(first.file))
    api.copy_pose(copied, catalog="New")
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.read_homefile(use_empty=True)

    first, pasted = sorted(api.list_poses(tmp_path), key=lambda pose: pose.name)
    assert (pasted.file, pasted.catalog) == (first.file, "New")
    api.edit_poses([first, pasted], add_tags=["both"])
    api.delete_pose(api.rename_pose(first, "Renamed"))
    assert [(pose.name, pose.tags) for pose in api.list_poses(tmp_path)] == [("Pasted", ("both",))]
    with storage.opened(pasted) as action:
        assert (assets.read_pose(action, None).bones["head"][".location"] == expected).all()

    bpy.ops.wm.open_mainfile(filepath=str(pasted.file))
    bpy.data.actions.new("Not a pose").use_fake_user = True
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.read_homefile(use_empty=True)
    with pytest.raises(api.PosewrightError, match="holds more than pose 'Pasted'"):
        api.delete_pose(pasted)


def shown():
    gallery.shown(poses_tab.state())
    while gallery.read_more():
        pass
    return list(gallery.shown(poses_tab.state()))


def test_the_tab_selects_only_what_it_shows(rig, studio):
    state = poses_tab.state()
    make(rig, "Studio", "A", "B", "C", catalog="Hands", tags=["a, b"])
    make(rig, "Studio", "D", tags=["own"])
    state.library, state.selecting = "Studio", True
    poses = shown()
    poses_tab.select(poses[3])
    poses_tab.select(poses[1], through=True)
    state.catalog = "Hands"
    assert names(poses_tab.selected_poses()) == ["B", "C"]
    state.catalog = gallery.UNASSIGNED
    assert names(shown()) == ["D"]

    for pose in poses[2:]:
        given = {"pose": pose.name, "file": str(pose.file)}
        ops.pose_favourite(**given)
        ops.pose_tag(tags="x, y,", **given)
    state.catalog, state.favourites = "", True
    assert [pose.tags for pose in shown()] == [
        ("a, b", "Favourite", "x", "y"),
        ("Favourite", "x", "y"),
    ]
    poses_tab.reveal(poses[0])
    poses_tab.turn_to_active(12)
    assert (state.favourites, state.revealing) == (False, False)
    state.selecting = False


def test_a_disabled_library_is_not_listed(studio):
    if not hasattr(studio, "enabled"):
        pytest.skip("this Blender cannot disable a library")
    assert "Studio" in [item[0] for item in libraries(None, None)]
    studio.enabled = False
    assert "Studio" not in [item[0] for item in libraries(None, None)]


def test_the_commands(rig, tmp_path, capsys):
    make(rig, tmp_path, "Fist", "Claw", "Bow")
    words = ["--tag", "hand", "--catalog", "Hands", "--favourite", "--description", "Shut"]
    assert run(["poses", "edit", str(tmp_path), "Fist", "Claw", *words]) == 0
    capsys.readouterr()
    assert run(["poses", "list", str(tmp_path), "--search", "hands shut", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["poses"]
    assert {each["name"]: each["tags"] for each in found} == {
        name: ["hand", "Favourite"] for name in ("Claw", "Fist")
    }
    assert (tmp_path / "blender_assets.cats.txt").exists()  # at the top, where Blender reads it
