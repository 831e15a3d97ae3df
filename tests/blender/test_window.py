import json
import os
import subprocess
from pathlib import Path

import bpy
import pytest

pytestmark = [
    pytest.mark.program,
    pytest.mark.skipif(not os.environ.get("DISPLAY"), reason="needs a display"),
]


def tour(name, height, tmp_path):
    script, result = Path(__file__).with_name(name), tmp_path / "result.json"
    window = ["--window-geometry", "0", "0", "1600", str(height), "--enable-event-simulate"]
    command = [bpy.app.binary_path, *window, "--python", script, "--", result]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert "Traceback" not in done.stdout + done.stderr
    assert "rna_" not in done.stdout + done.stderr  # how Blender reports a missing property
    return json.loads(result.read_text())


def test_the_stack_in_a_real_window(tmp_path):
    assert tour("window_tour.py", 2400, tmp_path) == {"undrawn": [], "followed": [True] * 4}


def test_loading_a_clip_and_highlighting_chains_in_a_real_window(tmp_path):
    assert tour("window_chains.py", 1000, tmp_path) == {
        "armatures": [1, 2],  # after undo and redo
        "highlighted": [2, 1, 0],  # both rigs, the source hidden, another tab
        "asks again": True,
    }


def test_layers_in_a_real_window(tmp_path):
    """Each pair is how far the hips and the left foot have been lowered."""
    lowered, level = (pytest.approx([drop, 0], abs=2e-3) for drop in (0.15, 0))
    assert tour("window_layers.py", 1000, tmp_path) == {
        "keyed": lowered,
        "undone": level,
        "redone": lowered,
        "new action": True,
        "notice": "",
    }


def test_the_pose_library_in_a_real_window(tmp_path):
    """The three poses put the root at x = 1, 2 and 3."""
    assert tour("window_poses.py", 1000, tmp_path) == {
        "click": 1,
        "arrow": [2, 1],  # and the frame has not changed
        "ctrl click": -1,
        "blend": pytest.approx([0.5, 0, 0.5, 0], abs=0.03),  # moved, Tab, Tab, Esc
        "confirm": pytest.approx(-0.25, abs=0.03),
        "typed": 1.3,
        "drag": [0.5, "A Low"],
        "favourites": [0, ["B Middle", "C High"]],
        "workbench": [[1, 0, 0], [0, 0, 1]],
        "search": 3,
        "created": ["Arms"],
        "shelf click": 2,
        "shelf drag": pytest.approx(1, abs=0.1),
        "double click": [[1, "A Low"], [1, ""], [1, "A Low"], [1, "A Low"]],
        "apply button": 1,
        "refreshed": "Brute Pose",
        "pasted": ["Arms"],
        "undrawn": [],
    }


def test_pose_drivers_in_a_real_window(tmp_path):
    assert tour("window_drivers.py", 2400, tmp_path) == {"undrawn": [], "solo held": [0.4, 1, 0.4]}


def test_clicks_and_drags_on_the_drivers_tab_in_a_real_window(tmp_path):
    assert tour("window_drivers_tab.py", 1500, tmp_path) == {
        "clicked": [0, 1, 1, 0, 1, 0, 1],  # arm, shin, head, arm, undo, redo, and the list
        "pose kept": 0.4,
        "solo": [1, 0.4, 1, 0.4],  # held, let go, and two clicks
        "solo undone": "Up",
        "curve": [3, True, 2, 3],  # points, more weight, and points after undo and redo
        "stray": [],
        "linked": [60, 90, 20, 60, 90],  # picked, keys edited, the arm's own pose, undo, redo
    }


def test_a_batch_in_a_real_window(tmp_path):
    assert tour("window_batch.py", 1000, tmp_path) == {
        "whole": [2, 1],
        "undone": 0,
        "redone": 2,
        "undone again": 0,
        "threads": 1,
        "outlives playback": True,
        "stopped": True,
        "disabled": True,
    }


def test_exporting_in_a_real_window(tmp_path):
    assert tour("window_export.py", 1000, tmp_path) == {
        "one file": ["Walk.glb", "hero.glb"],
        "folder": ["hero@Walk.fbx", "hero@Wave.fbx"],
        "as it was": True,
        "skinned": True,
        "offered": ["hero.glb"],
        "drawn": True,
    }


def test_follow_in_a_real_window(tmp_path):
    assert tour("window_follow.py", 1000, tmp_path) == {
        "while dragging": True,
        "undone": True,
        "idle updates": 0,
        "rendered": True,
        "undrawn": [],
    }


def test_driving_and_recording_in_a_real_window(tmp_path):
    found = tour("window_drive.py", 1000, tmp_path)
    assert found.pop("clips") == ["Idle", "Walk", "Run", "Idle"]
    assert len(found) == 12
    assert [name for name, passed in found.items() if passed is not True] == []


def test_revising_a_corrective_in_a_real_window(tmp_path):
    assert tour("window_correctives.py", 1000, tmp_path) == {
        "modes": ["POSE", "SCULPT", "POSE"],  # after Done, undo and redo
        "noticed": [1, 0],  # after a repaint, and once solved
        "copy's panel": True,
    }
