"""Files that another program holds open, which on Windows cannot be replaced or renamed."""

import errno
import os
import re
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from posing import scramble, select

from posewright import api
from posewright.bridge.io import file_export
from posewright.bridge.system import disk, file_errors
from posewright.core.formats import bvh
from posewright.core.poses import catalogs
from support import WALK

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="only Windows refuses")


def hold(path, shared=True):
    """Open a file as a virus scanner does, or unshared as an editor may."""
    if shared:
        return path.open("rb")
    import _winapi
    import msvcrt

    handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
    return os.fdopen(msvcrt.open_osfhandle(handle, os.O_RDONLY), "rb")


@pytest.fixture
def briefly(monkeypatch):
    """Hold a file until Posewright has been refused and pauses, which it must do in the block."""

    @contextmanager
    def holding(path, shared=True):
        with hold(path, shared) as file, monkeypatch.context() as patch:
            clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda seconds: file.close())
            patch.setattr(file_errors, "time", clock)
            yield
            assert file.closed

    return holding


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def refused(path, folder, shared=True):
    """Hold a file for good. The block must name it and the cause, and leave `folder` alone."""
    before = contents(folder)
    with hold(path, shared), pytest.raises(api.PosewrightError) as caught:
        yield
    assert re.search("another program has .* open. Close it", str(caught.value))
    assert path.name in str(caught.value)
    assert contents(folder) == before


@pytest.mark.parametrize("suffix", file_export.WRITABLE)
def test_a_result(files, tmp_path, briefly, suffix):
    (output := tmp_path / f"歩く{suffix}").write_bytes(b"old")
    with refused(output, tmp_path):
        api.retarget_file(files / "walk.bvh", files / "brute.blend", output)
    with briefly(output):
        api.retarget_file(files / "walk.bvh", files / "brute.blend", output)
    assert (list(tmp_path.iterdir()), output.stat().st_size > 1000) == ([output], True)


def test_an_input(files, tmp_path, briefly):
    with refused(files / "walk.bvh", tmp_path, shared=False):
        api.inspect_file(files / "walk.bvh")
    with briefly(files / "walk.bvh", shared=False):
        assert api.inspect_file(files / "walk.bvh")["roles"]


def test_a_read_only_file_is_not_said_to_be_held(tmp_path):
    (output := tmp_path / "old.blend").write_bytes(b"old")
    output.chmod(0o444)
    denied = PermissionError(errno.EACCES, "Access denied", str(output))  # Wine would replace it
    assert file_errors.explain(denied).startswith("it is read-only")
    output.chmod(0o666)
    assert file_errors.explain(denied) == "Access denied. Choose another place."


def test_a_file_that_is_to_become_a_backup(tmp_path, briefly):
    (mine := tmp_path / "mine.glb").write_bytes(b"mine")
    with refused(mine, tmp_path):
        disk.move_to_backup(mine)
    with briefly(mine):
        disk.move_to_backup(mine)
    assert contents(tmp_path) == {tmp_path / "mine.backup-1.glb": b"mine"}


def test_a_draft(tmp_path, briefly):
    for finish, left in (
        (lambda draft: disk.remove_partial_files(tmp_path), {}),
        (lambda draft: disk.rename(draft, tmp_path / "a.glb"), {tmp_path / "a.glb": b"new"}),
    ):
        (draft := disk.draft_beside(tmp_path / "a.glb", "00")).write_bytes(b"new")
        with briefly(draft):
            finish(draft)
        assert contents(tmp_path) == left


@pytest.mark.parametrize(
    ("change", "held"),
    [
        *((change, held) for change in ("update", "rename", "delete") for held in ("pose", "old")),
        ("create", "catalogs"),
    ],
)
def test_a_pose_library(target, tmp_path, briefly, change, held):
    select(target)
    pose = api.create_pose(target, "Old", library=tmp_path, catalog="A", preview=False)
    api.update_pose(target, pose)
    scramble(target, 1)
    old, listed = pose.file.with_suffix(".blend1"), tmp_path / catalogs.FILE_NAME
    path, first = {"pose": pose.file, "old": old, "catalogs": listed}[held], pose.file.read_bytes()
    work, left = {
        "update": (lambda: api.update_pose(target, pose), ["A/Old"]),
        "rename": (lambda: api.rename_pose(pose, "New"), ["A/New"]),
        "delete": (lambda: api.delete_pose(pose), []),
        "create": (
            lambda: api.create_pose(target, "New", library=tmp_path, catalog="B", preview=False),
            ["B/New", "A/Old"],
        ),
    }[change]
    with refused(path, tmp_path):
        work()
    with briefly(path):
        work()
    assert [f"{each.catalog}/{each.name}" for each in api.list_poses(tmp_path)] == left
    assert change == "create" or old.read_bytes() == first


@pytest.mark.long
def test_a_batchs_results_ledger_and_reports(files, tmp_path, briefly):
    (clip := tmp_path / "a.bvh").write_text(bvh.dumps(WALK.take(np.arange(9))))
    out = tmp_path / "out"

    def batch(**more):
        return api.batch(clip, files / "brute.blend", out, format="bvh", jobs=1, **more)

    batch()
    with hold(out / "a.bvh"):
        (failed,) = batch(fps=60).failed
    assert "a.bvh': another program has it open" in failed.error
    with briefly(out / "a.bvh"):
        assert batch(fps=60).count("done") == 1

    ledger, data = out / ".batch" / "ledger.jsonl", out / "batch-report.json"
    for path, shared in ((ledger, True), (ledger, False), (data, False)):
        with refused(path, out, shared):
            batch(fps=60)
        with briefly(path, shared):
            assert batch(fps=60).count("skipped") == 1
    with hold(data), pytest.raises(api.PosewrightError, match=r"report\.json': another program"):
        batch(fps=60)
    assert {path.suffix for path in out.iterdir()} == {"", ".bvh", ".json", ".html"}
    assert len(list(out.iterdir())) == 4
