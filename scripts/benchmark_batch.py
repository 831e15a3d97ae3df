"""Measure a batch of 200 corpus clips and 5 damaged ones, on Linux.

python scripts/benchmark_batch.py CORPUS [--rig NAME] [--format glb] [--dask]

It times the real command with one job and with two, and reads the single worker's memory as its
ledger grows. With --dask it runs on a LocalCluster too, kills a worker, and compares the motion.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from posewright.services.batch.ledger import Ledger

CLIPS, EARLY = 200, 20


def make_library(corpus: Path, folder: Path) -> None:
    """Copies of the eight ACCAD clips, in folders of their own and so with the same names."""
    originals = sorted(corpus.glob("clips/accad_*.bvh"))
    for number in range(CLIPS):
        place = folder / f"set{number // len(originals):02}"
        place.mkdir(parents=True, exist_ok=True)
        shutil.copy(originals[number % len(originals)], place)
    whole, fbx = originals[0].read_bytes(), next(corpus.glob("clips/*.fbx")).read_bytes()
    damaged = {
        "empty.bvh": b"",
        "cut.bvh": whole[:900],
        "noise.glb": bytes(range(256)) * 9,
        "cut.fbx": fbx[:20_000],
        "nan.bvh": whole.rstrip().rpartition(b" ")[0] + b" nan\n",
    }
    for number, (name, contents) in enumerate(damaged.items()):
        (folder / f"set{4 * number + 3:02}" / name).write_bytes(contents)


def run(
    words: list[Any], output: Path, watch: Callable[[int, str], None] | None = None
) -> tuple[float, dict[str, Any]]:
    """The seconds and the report. `watch` gets how many clips are done, and the last's worker."""
    command = [sys.executable, "-m", "posewright", "batch", *map(str, words), "-o", str(output)]
    start, ledger = time.perf_counter(), output / ".batch" / "ledger.jsonl"
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while watch and process.poll() is None:
        time.sleep(0.05)
        if tasks := list(Ledger(ledger).entries.values()):
            watch(len(tasks), tasks[-1].results[0]["worker"])
    code, seconds = process.wait(), time.perf_counter() - start
    report = json.loads((output / "batch-report.json").read_text())
    failed = [clip for clip in report["clips"] if clip["error"]]
    named = sum(Path(clip["clip"]).name in clip["error"] for clip in failed)
    files = len([file for file in output.glob("set*/*") if file.is_file()])
    print(
        f"{output.name}: {seconds:.1f} s, {files} files, {named} named failures, exit code {code}"
    )
    if (files, named, len(failed), code) != (CLIPS, 5, 5, 1):
        sys.exit("Those are not the counts expected.")
    return seconds, report


def megabytes(worker: str) -> float | None:
    """Resident memory, while the process lives."""
    try:
        pages = int(Path(f"/proc/{worker.rpartition(':')[2]}/statm").read_text().split()[1])
    except OSError:
        return None
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6 or None


def on_dask(words: list[Any], output: Path, expected: Path) -> None:
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    distributed = import_module("distributed")
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        victims = [cluster.workers[0].pid]

        def kill(done: int, _worker: str) -> None:
            if done >= EARLY and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        run([*words, "--scheduler", cluster.scheduler_address], output, kill)
    pairs = ((file, output / file.relative_to(expected)) for file in expected.glob("set*/*"))
    same = sum(ours.read_bytes() == theirs.read_bytes() for ours, theirs in pairs)
    print(f"On Dask with a worker killed, {same} of {CLIPS} files have the same bytes")
    if victims:
        sys.exit("No worker was killed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--rig", default="cesium_man.gltf")
    parser.add_argument("--format", default="glb", help="only glb and bvh compare byte for byte")
    parser.add_argument("--dask", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, memory = Path(name), dict[int, float]()
        make_library(options.corpus, folder / "clips")
        rig = options.corpus / "rigs" / options.rig
        words = [folder / "clips", "--rig", rig, "--format", options.format]

        def weigh(done: int, worker: str) -> None:
            if size := megabytes(worker):
                memory.setdefault(done, size)

        one, _ = run([*words, "--jobs", 1], folder / "one job", weigh)
        two, _ = run([*words, "--jobs", 2], folder / "two jobs")
        run(words, folder / "two jobs")
        print(f"The last was a rerun. Two jobs are {one / two:.2f} times as fast as one")
        early, late = min(n for n in memory if n >= EARLY), max(memory)
        print(
            f"A worker has {memory[early]:.0f} MB after {early} clips and {memory[late]:.0f} MB "
            f"after {late}: {memory[late] / memory[early] - 1:+.1%}"
        )
        if options.dask:
            on_dask(words, folder / "Dask", folder / "one job")


if __name__ == "__main__":
    main()
