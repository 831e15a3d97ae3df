import subprocess
import sys
from functools import cache
from pathlib import Path

import bpy
import game_files
import pytest
import scenes

from posewright.bridge.io import file_export, file_import
from posewright.services.demo.character import build_character
from support import BRUTE


@pytest.fixture(autouse=True)
def empty_scene():
    file_import.clear_session()
    bpy.context.scene.render.fps = 30


@pytest.fixture
def source(empty_scene):
    return scenes.actor()


@pytest.fixture
def target(empty_scene):
    return build_character(BRUTE)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A folder with walk.* and brute.* in every format that can be written."""
    folder = tmp_path_factory.mktemp("files")
    for stem, make in (("walk", scenes.actor), ("brute", lambda: build_character(BRUTE))):
        file_import.clear_session()
        scene = bpy.context.scene
        scene.render.fps, scene.frame_end = 30, 97
        rig = make()
        if stem == "brute":
            rig.pose.bones["head"].keyframe_insert("location", frame=1)
        for suffix in file_export.WRITABLE:
            file_export.export(folder / f"{stem}{suffix}", rig)
    return folder


@pytest.fixture(scope="session")
def rigify_file(tmp_path_factory):
    script = Path(__file__).parents[1] / "rigify_human.py"
    path = tmp_path_factory.mktemp("rigify") / "rigify.blend"
    program = [bpy.app.binary_path, "--background", "--factory-startup", "--python"]
    words = [*(program if program[0] else [sys.executable]), script, "--", "--plain-face", path]
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)
    if done.returncode == 3:
        pytest.skip("this Blender comes without Rigify")
    assert path.exists(), done.stdout + done.stderr
    return path


@pytest.fixture(scope="session")
def game_file(tmp_path_factory):
    """Gives the path of one of game_files.KINDS. Making it replaces the open file."""
    folder = tmp_path_factory.mktemp("game")
    return cache(lambda kind: game_files.KINDS[kind](folder / kind))
