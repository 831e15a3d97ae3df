"""A write that does not fit names its cause and changes nothing. A cap on size fills the disk."""

import errno
import os
import signal
from contextlib import contextmanager

import bpy
import numpy as np
import pytest
from posing import scramble, select

from posewright import api
from posewright.bridge.io import file_export
from posewright.bridge.system import disk

resource = pytest.importorskip("resource", reason="Windows has no cap on the size of a file")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def refused(cap, name, folder):
    before, limits = contents(folder), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (cap, limits[1]))
    try:
        with pytest.raises(api.PosewrightError) as caught:
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler or signal.SIG_DFL)
    assert f"{name}': the file is too large for this disk" in str(caught.value)
    assert contents(folder) == before


@pytest.fixture
def pose(target, tmp_path):
    select(target)
    made = api.create_pose(target, "Old", library=tmp_path, catalog="A", preview=False)
    api.update_pose(target, made)
    scramble(target, 1)
    return made


@pytest.mark.parametrize("share", [0.1, 0.9])
def test_poses(target, pose, tmp_path, share):
    cap = int(share * pose.file.stat().st_size)
    with refused(cap, "Old.blend", tmp_path):
        api.update_pose(target, pose)
    with refused(cap, "Old.blend", tmp_path):
        api.rename_pose(pose, "New")
    with refused(cap, "New.blend", tmp_path):
        api.create_pose(target, "New", library=tmp_path, catalog="B", preview=False)


def test_a_preview(target, pose, tmp_path):
    had = set(bpy.data.scenes), set(bpy.data.objects), set(bpy.data.actions)
    with refused(1000, "preview.png", tmp_path):
        api.create_pose(target, "New")
    assert (set(bpy.data.scenes), set(bpy.data.objects), set(bpy.data.actions)) == had


@pytest.mark.parametrize("short", [100, 1_000_000])
def test_a_session(target, tmp_path, short):
    target["ballast"] = np.random.default_rng(0).random(200_000).tolist()
    file_export.save_session(file := tmp_path / "scene.blend")
    with refused(file.stat().st_size - short, file.name, tmp_path):
        file_export.save_session(file)


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (OSError(errno.ENOSPC, "?"), "the disk is full. Free some space"),
        (RuntimeError(f"Error: {os.strerror(errno.EDQUOT)}\n"), "your disk quota is used up"),
        (RuntimeError("Traceback\nError: No camera\n"), r"No camera\. The disk has [\d,]+ MB free"),
    ],
)
def test_the_mend_fits_the_cause(tmp_path, error, words):
    with (
        pytest.raises(api.PosewrightError, match=rf"a\.fbx': {words}"),
        disk.replacing(tmp_path / "a.fbx"),
    ):
        raise error
    assert contents(tmp_path) == {}
