"""How a batch runs its workers: with no threads here, and to a full stop on a cluster."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import bpy
import numpy as np
import pytest

from posewright import __version__
from posewright.bridge.system.messages import Done, Lost
from posewright.bridge.system.workers import PAUSE, WorkerPool
from posewright.core.formats import bvh
from posewright.services.batch.options import Options
from posewright.services.batch.pools import WORKER
from posewright.services.batch.scene_batch import SceneBatch
from support import WALK

pytestmark = pytest.mark.long


def numbered(folder, count, frames=9):
    folder.mkdir()
    text = bvh.dumps(WALK.take(np.arange(frames) % len(WALK)))
    for number in range(count):
        (folder / f"{number:02}.bvh").write_text(text)
    return folder


def test_a_sidebar_batch_starts_no_thread(target, tmp_path):
    chosen = bpy.context.window_manager.posewright_batch
    chosen.clips, chosen.folder = "FOLDER", str(numbered(tmp_path / "clips", 4))
    chosen.results, chosen.jobs = "ACTIONS", 2
    before, seen = set(threading.enumerate()), set()
    batch = SceneBatch(target, chosen)
    try:
        while not batch.advance(0.02):
            seen |= set(threading.enumerate())
    finally:
        outcome = batch.end()
    assert (outcome.added, outcome.errors) == (4, [])
    assert threading.current_thread() in seen <= before


def finish(steps):
    try:
        while True:
            next(steps)
            time.sleep(PAUSE)
    except StopIteration as end:
        return end.value


def test_long_messages_a_timeout_and_a_crash(files, tmp_path):
    """Unlike signals, these are the same on Windows."""
    pool, clips = WorkerPool(WORKER, bpy.app.binary_path), numbered(tmp_path / "clips", 1, 3000)
    setup = {"run": "x" * 300_000, "version": __version__, "options": Options().as_dict()}
    setup |= {"rig": str(files / "brute.blend"), "tag": "00"}
    task = {"clip": str(clips / "00.bvh"), "action": None, "output": str(tmp_path / "o.bvh")}
    try:
        reply = finish(pool.do(setup, task | {"clip": "y" * 300_000}, 600))
        assert isinstance(reply, Done)
        assert "y" * 300_000 in reply.results[0]["error"]

        next(steps := pool.do(setup, task, 600))
        os.kill(int(reply.worker.rpartition(":")[2]), signal.SIGTERM)
        crashed = finish(steps)
        assert (crashed.how[:7], crashed.worker) == ("crashed", reply.worker)

        late = finish(pool.do(setup, task, 1e-3))
        assert isinstance(late, Lost)
        assert (late.timed_out, late.worker != reply.worker) == (True, True)
    finally:
        pool.close()


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_after_ctrl_c_a_dask_batch_writes_nothing_more(files, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the dependency group 'dask'")
    clips, out = numbered(tmp_path / "clips", 12, frames=600), tmp_path / "out"
    ledger = out / ".batch" / "ledger.jsonl"

    def written():
        return {path: path.stat().st_mtime_ns for path in out.rglob("*")}

    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        words = ["batch", clips, "--rig", files / "brute.blend", "-o", out, "--format", "bvh"]
        words = [sys.executable, "-m", "posewright", *words]
        words += ["--scheduler", cluster.scheduler_address]
        process = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
        while not (ledger.exists() and ledger.read_text().count("\n") > 2):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
        at_exit = written()
        assert (process.returncode, "Traceback" in errors) == (130, False), errors

        with distributed.Client(cluster, set_as_default=False) as client:
            while any(client.run(lambda dask_worker: len(dask_worker.active_threads)).values()):
                time.sleep(0.02)
        assert written() == at_exit
        assert not list(out.rglob(".posewright-*"))
        assert json.loads((out / "batch-report.json").read_text())["unfinished"] > 0

        rerun = [*words[:4], clips / "11.bvh", *words[5:], "--json"]
        assert json.loads(subprocess.check_output(rerun))["failed"] == 0
        assert (out / "11.bvh").exists()
