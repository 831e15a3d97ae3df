"""Check exported files with readers other than Blender: three.js, the glTF validator and ufbx."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from posewright.core.math import quat

HERE = Path(__file__).parent
MODULES = HERE.parent / ".dev" / "readers"


def _unavailable(reason):
    (pytest.fail if os.environ.get("POSEWRIGHT_NEED_READERS") else pytest.skip)(reason)


def ask(*jobs):
    if not (shutil.which("node") and (MODULES / "node_modules").is_dir()):
        _unavailable("needs Node.js, with which scripts/dev.py test installs the readers")
    done = subprocess.run(
        ["node", HERE / "readers" / "read.mjs", MODULES],
        input=json.dumps(jobs, default=str),
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def play(character, clip, times, **more):
    """What three.js shows, after the validator has passed any glTF that holds the clip."""
    job = {"character": character, "clip": clip, "times": list(times), **more}
    checks = [] if clip.suffix == ".fbx" else [{"file": clip}]
    checks += [{"file": character}] if checks and character.suffix != ".gltf" else []
    played, *errors = ask(job, *checks)
    if errors:  # those of the original are inherited, under other numbers
        codes = [{each.split()[0] for each in found} for found in errors]
        assert codes[0] <= (codes[-1] if character != clip and len(codes) > 1 else set()), errors[0]
    assert played["complaints"] == []
    return played


def from_y_up(points, scale=1.0):
    return np.array(points)[..., [0, 2, 1]] * [scale, -scale, scale]


def joints(played, names, scale=1.0, kind="joints"):
    """(frames, names, 3) in Blender's axes."""
    return from_y_up([[frame[kind][name] for name in names] for frame in played["frames"]], scale)


def boxes(played, scale=1.0):
    """(frames, 2, 3): the lowest and the highest corner around the skin."""
    return np.sort(from_y_up([frame["box"] for frame in played["frames"]], scale), axis=1)


def read_fbx(path, times=()):
    if find_spec("ufbx") is None:
        pytest.skip("ufbx is installed only with the newest bpy")
    words = [sys.executable, HERE / "readers" / "read_fbx.py", path, *map(str, times)]
    done = subprocess.run(words, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found["warnings"] == []
    return found


def fbx_joints(found, names, take=0):
    """(frames, names, 3) in metres and in Blender's axes, or the default pose with no `take`."""
    rows = []
    for local in [found["default"]] if take is None else found["takes"][take]["local"]:
        world = {None: np.eye(4)}
        for name, parent, (place, turn, scale) in zip(
            found["names"], found["parents"], local, strict=True
        ):
            own = np.eye(4)
            own[:3, :3], own[:3, 3] = quat.to_matrix(np.roll(turn, 1)) * scale, place
            world[name] = world[parent] @ own
        rows.append([world[name][:3, 3] * found["metres"] for name in names])
    return np.array(rows) if found["up"] == 4 else from_y_up(rows)  # 4 is +Z
