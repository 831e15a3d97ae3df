"""A batch that makes a game's set of clips."""

import json
import shutil

import bpy
import pytest
import scenes
from game_files import read_glb
from playing import assert_plays, in_blender, keyed

from posewright import api
from posewright.bridge.anim import markers
from posewright.bridge.io import file_export, file_import
from posewright.bridge.scene import builders
from posewright.cli.main import run
from support import OPEN_WALK

RECIPE = """
clips = "mocap"
rig = "hero.glb"
output = "out"
jobs = 1
root-motion = "root"
animation-only = true

[override."walk [2]"]
root-motion = "in-place"

[override."pack/st*"]
fps = 60
animation-only = false

[override.jump]
turn = 90
"""


@pytest.fixture
def project(files, game_file, tmp_path):
    shutil.copy(game_file("bare.glb"), tmp_path / "hero.glb")
    (mocap := tmp_path / "mocap").mkdir()
    for name in ("walk", "walk [2]"):
        shutil.copy(files / "walk.bvh", mocap / f"{name}.bvh")
    file_import.clear_session()
    bpy.context.scene.render.fps, source = 30, scenes.actor()
    source.animation_data.action.use_fake_user = True
    builders.key_clip(source, OPEN_WALK, "Stroll")
    file_export.save_session(mocap / "pack.blend")
    return tmp_path


def batch(capfd, recipe, text):
    recipe.write_text(text)
    capfd.readouterr()
    code = run(["batch", "--recipe", str(recipe), "--all-actions", "--json"])
    out, err = capfd.readouterr()
    return (json.loads(out) if code == 0 else None), err


def test_a_recipe_overrides_options_for_some_clips(project, capfd):
    report, _ = batch(capfd, recipe := project / "set.toml", RECIPE)
    rows, out = {row["name"]: row for row in report["clips"]}, project / "out"
    assert {name: (row["fps"], row["loop"], row["warnings"]) for name, row in rows.items()} == {
        "walk": (30, True, []),
        "walk [2]": (30, True, []),
        "pack/Walk": (30, True, []),
        "pack/Stroll": (60, False, []),
    }
    assert ["meshes" in read_glb(out / f"{name}.glb")[0] for name in sorted(rows)] == [1, 0, 0, 0]
    travel, unused = report["warnings"]
    assert ("stays on the hips" in travel, "'jump'" in unused) == (True, True)
    for name, mode in (("walk", "ROOT"), ("walk [2]", "IN_PLACE")):
        clip, hero = project / "mocap/walk.bvh", project / "hero.glb"
        alone = api.retarget_file(clip, hero, project / "a.blend", root_motion=mode)
        assert_plays(hero, out / f"{name}.glb", in_blender())
        assert rows[name]["contacts"] == alone.as_dict()["contacts"]

    again, _ = batch(capfd, recipe, RECIPE.replace('"in-place"', '"keep"'))
    assert [row["name"] for row in again["clips"] if row["status"] == "skipped"] == ["walk"]
    assert again["warnings"] == report["warnings"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[override.walk]\njobs = 2",
            "under the override for 'walk', 'jobs' is for the whole batch",
        ),
        ("[override.walk]\nfoot-lok = 1", "Did you mean 'foot-lock'"),
        ("override = 3", "must name clips"),
        ("[walk]\nfps = 30", '[override."Jump*"]'),
        ("[override.walk]\nadd-root = true", "'add_root' is for the whole file"),
        ("[override.walk]\nslope = true", "The override for 'walk': Slope has no ground"),
    ],
)
def test_a_bad_override_stops_the_batch(files, tmp_path, capfd, text, message):
    paths = (path.as_posix() for path in (files / "walk.bvh", files / "brute.glb"))
    head = "clips = '{}'\nrig = '{}'\noutput = 'all.glb'\n".format(*paths)
    report, err = batch(capfd, tmp_path / "set.toml", head + text)
    assert (report, message in err, len(list(tmp_path.iterdir()))) == (None, True, 1)


def test_one_file_for_godot_names_its_loops(project):
    options = {"all_actions": True, "engine": "GODOT", "animation_only": True, "jobs": 1}
    options["overrides"] = {"stroll": {"repeats": "YES"}}
    api.batch(
        project / "mocap/pack.blend", project / "hero.glb", output := project / "all.glb", **options
    )
    found = {
        each["name"]: each["extras"]["posewright"] for each in read_glb(output)[0]["animations"]
    }
    assert {name: each["loop"] for name, each in found.items()} == {
        "Stroll-loop": True,
        "Walk-loop": True,
    }
    assert min(len(each["contacts"]) for each in found.values()) > 4
    assert keyed(output, 0) == keyed(output, 1)


@pytest.mark.parametrize("results", ["FILES", "ACTIONS"])
def test_the_sidebar_uses_the_original_and_the_export_settings(project, results):
    file_import.clear_session()
    bpy.context.scene.render.fps, rig = 30, api.import_character(project / "hero.glb")
    rig.posewright_export.animation_only = True
    (project / "mocap/pack.blend").unlink()
    chosen = bpy.context.window_manager.posewright_batch
    chosen.clips, chosen.folder, chosen.jobs = "FOLDER", str(project / "mocap"), 1
    chosen.results, chosen.format, chosen.output = results, "GLB", str(project / "out")
    assert bpy.ops.posewright.batch() == {"FINISHED"}
    report = api.retarget(scenes.actor(), rig, body_contact=True)
    if results == "ACTIONS":
        events = markers.read_events(bpy.data.actions["walk on Brute"])
        assert (events.loops, len(events.contacts)) == (True, len(report.contacts))
    else:
        assert "meshes" not in read_glb(project / "out/walk.glb")[0]
        assert_plays(project / "hero.glb", project / "out/walk.glb", in_blender(rig=rig))
