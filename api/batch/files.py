"""The public verb."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

from ...bridge.system.disk import as_path
from ...core.errors import PosewrightError
from ...services.batch.discovery import Source, absolute, find_clips
from ...services.batch.options import Options
from ...services.batch.plan import Layout
from ...services.batch.pools import DaskPool, LocalPool
from ...services.batch.report import BatchClip, BatchReport
from ...services.batch.run import TIMEOUT, Run

PathLike: TypeAlias = str | os.PathLike[str]
MOST_JOBS = 256
_LONGEST_TIMEOUT = 86_400
_OPTIONS = (
    "all_actions",
    "source_armature",
    "armature",
    "fps",
    "path",
    "look_at",
    "spine",
    "foot_bones",
)


def usual_jobs() -> int:
    """Each is a Blender, so one for each of many cores could use up the memory."""
    return min(os.cpu_count() or 1, 4)


def batch(
    clips: PathLike | Iterable[PathLike],
    rigs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    format: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float = TIMEOUT,
    force: bool = False,
    progress: Callable[[BatchClip, int, int], None] | None = None,
    action: str | None = None,
    bone_map: PathLike | None = None,
    ground: PathLike | None = None,
    **settings: Any,
) -> BatchReport:
    """Retarget files, folders and patterns of `clips` on to each of the `rigs`.

    `output` is a folder, or one .glb, .fbx or .blend for all. The work is done in other processes,
    so the open file is not touched. A clip that fails is in the report, and raises nothing.
    `progress` gets each clip as it ends, with how many have and how many there are.
    `settings` are those of `retarget_file` and `warp_file`, and `all_actions`.
    """
    given, rig_files = (
        _paths(clips, "clips"),
        list(dict.fromkeys(map(absolute, _paths(rigs, "rigs")))),
    )
    layout = Layout.of(as_path(output, "output"), format)
    _check(jobs, scheduler, timeout, action, settings)
    named = {name: settings.pop(name) for name in _OPTIONS if name in settings}
    if bone_map is not None:
        named["bone_map"] = str(absolute(as_path(bone_map, "bone_map")))
    others = {*rig_files, layout.output}
    if ground is not None:
        if is_file := (place := as_path(ground, "ground")).is_file():
            others.add(absolute(place))
        named["ground"] = str(absolute(place) if is_file else ground)
    options = Options(**named, settings=settings)
    options.recipe()

    def find(written: set[Path]) -> list[Source]:
        return find_clips(given, action, layout.output, others | written)

    pool = partial(DaskPool, scheduler) if scheduler else partial(LocalPool, jobs or usual_jobs())
    run = Run(find, rig_files, layout, options, pool, timeout, force)
    try:
        while not run.over:
            for clip in run.poll(wait=0.2):
                if progress:
                    progress(clip, run.finished, len(run.tasks))
    finally:
        report = run.close()
    return report


def _paths(value: Any, name: str) -> list[Path]:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    if not (paths := [as_path(each, name) for each in (value if several else [value])]):
        raise PosewrightError(f"'{name}' is empty. Give at least one path.")
    return paths


def _check(jobs: Any, scheduler: Any, timeout: Any, action: Any, settings: dict[str, Any]) -> None:
    if jobs is not None and not (type(jobs) is int and 1 <= jobs <= MOST_JOBS):
        raise PosewrightError(f"'jobs' is {jobs!r}; it must be from 1 to {MOST_JOBS}.")
    if not (isinstance(timeout, Real) and 0 < float(timeout) <= _LONGEST_TIMEOUT):
        raise PosewrightError(f"'timeout' is {timeout!r}; give up to {_LONGEST_TIMEOUT} seconds.")
    for name, value in (("scheduler", scheduler), ("action", action)):
        if not isinstance(value, str | None):
            raise PosewrightError(f"'{name}' is {value!r}; it must be a string.")
    if scheduler and jobs:
        raise PosewrightError("Give 'jobs' or 'scheduler', not both: a cluster has its own size.")
    if action is not None and settings.get("all_actions"):
        raise PosewrightError("Give 'action' or 'all_actions', not both.")
