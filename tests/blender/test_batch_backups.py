"""A batch keeps every file that is not its own to replace."""

import json
import os
import shutil

import bpy
import numpy as np
import pytest

from posewright import api
from posewright.bridge.anim import actions
from posewright.bridge.system import disk
from posewright.cli.main import run
from posewright.core.formats import bvh
from support import WALK

pytestmark = pytest.mark.long


def write_clips(folder, *names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_text(bvh.dumps(WALK.take(np.arange(9))))
    return folder


def backups(folder):
    return {each.name: each.read_bytes() for each in folder.glob("*.backup-*")}


def test_foreign_and_edited_files_and_another_characters_results(files, tmp_path, capfd):
    project = tmp_path / "project"
    library, out = write_clips(project / "clips", "a.bvh", "b.bvh", "c.bvh"), project / "out"
    rig = shutil.copy(files / "brute.blend", project)
    (out / "c.bvh").mkdir(parents=True)
    mine = {"a.bvh": b"by hand", "a.backup-1.bvh": b"older", "batch-report.html": b"my page"}
    for name, data in mine.items():
        (out / name).write_bytes(data)
    report = api.batch(library, rig, out, format="bvh", jobs=1)
    kept = {"a.backup-1.bvh": b"older", "a.backup-2.bvh": b"by hand"}
    kept["batch-report.backup-1.html"] = b"my page"
    assert backups(out) == kept
    assert "a.backup-2.bvh" in report.clips[0].warnings[-1]
    assert len(json.loads(report.json.read_text())["warnings"]) == 2
    assert "it is a folder" in report.failed[0].error
    (library / "c.bvh").unlink()
    again = api.batch(library, rig, out, format="bvh")
    assert (again.count("skipped"), again.warnings) == (2, [])
    assert not any("backup" in each for each in again.clips[0].warnings)

    # Moved as a whole, touched and with other settings, it is the same batch. But b is edited.
    project = project.rename(tmp_path / "moved")
    library, out, rig = project / "clips", project / "out", project / "brute.blend"
    os.utime(out / "a.bvh", (1, 1))
    (out / "b.bvh").write_bytes(b"edited")
    words = ["batch", library, "-o", out, "--format", "bvh", "--jobs", "1", "--force", "--rig"]
    assert run([*map(str, words), str(rig), "--fps", "24"]) == 0
    assert backups(out) == kept | {"b.backup-1.bvh": b"edited"}
    assert "b.bvh' has been changed" in capfd.readouterr().err

    first = (out / "a.bvh").read_bytes()
    report = api.batch(library / "a.bvh", files / "brute.glb", out, format="bvh", jobs=1)
    assert "another character" in report.clips[0].warnings[-1]
    assert backups(out)["a.backup-3.bvh"] == first
    assert "batch-report.backup-1.json" in backups(out)
    assert not list(out.glob(".posewright-*"))


def test_one_file_among_its_clips(files, tmp_path):
    library, rig = write_clips(tmp_path, "a.bvh", "b.bvh"), files / "brute.blend"
    (output := library / "all.blend").write_bytes(b"by hand")
    others = [disk.draft_beside(library / "other.glb", "0" * 8), library / ".posewright-my.part"]
    for file in others:
        file.touch()
    assert "not written by this batch" in api.batch(library, rig, output, jobs=1).warnings[0]
    report = api.batch(write_clips(library, "c.bvh"), rig, output, jobs=1)
    assert ([clip.name for clip in report.clips], report.warnings) == (["a", "b", "c"], [])
    whole = output.read_bytes()
    assert "has a clip" in api.batch(library / "a.bvh", rig, output, jobs=1).warnings[0]
    assert backups(library) == {"all.backup-1.blend": b"by hand", "all.backup-2.blend": whole}
    assert all(file.exists() for file in others)


def test_a_ledger_that_lists_no_files_is_still_the_batchs_own(files, tmp_path):
    library, out = write_clips(tmp_path / "clips", "a.bvh", "b.bvh"), tmp_path / "out"
    api.batch(library, files / "brute.blend", out, format="bvh", jobs=1)
    ledger = out / ".batch" / "ledger.jsonl"
    lines = ledger.read_text().splitlines(keepends=True)
    ledger.write_text("".join(line for line in lines if "file" not in json.loads(line)))
    (out / "b.bvh").write_bytes(b"edited")
    api.batch(library, files / "brute.blend", out, format="bvh", jobs=1, fps=60)
    assert backups(out) == {"b.backup-1.bvh": b"edited"}


def test_the_sidebar_knows_its_own_files_and_leaves_earlier_actions(target, tmp_path):
    bpy.context.view_layer.objects.active = target
    panel, out = bpy.context.window_manager.posewright_batch, tmp_path / "out"
    panel.clips, panel.folder = "FOLDER", str(write_clips(tmp_path / "clips", "a.bvh"))
    panel.results, panel.format, panel.output, panel.jobs = "FILES", "BVH", str(out), 1
    for turn in (0.0, 1.0):
        target.posewright.retarget.turn = turn
        bpy.ops.posewright.batch()
    assert ((out / "a.bvh").exists(), backups(out)) == (True, {})

    panel.results, earlier = "ACTIONS", bpy.data.actions.new("a on Brute")
    bpy.ops.posewright.batch()
    assert (earlier.name, actions.curves(earlier, target)) == ("a on Brute", [])
    assert actions.moves(bpy.data.actions["a on Brute.001"], target)
