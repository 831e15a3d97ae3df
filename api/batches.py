"""Retarget many clips in worker processes."""

import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

from ..bridge.system.disk import as_path
from ..core.errors import PosewrightError
from ..core.export.settings import split_export
from ..services.batch.discovery import Source, absolute, find_clips
from ..services.batch.options import Options
from ..services.batch.plan import Layout
from ..services.batch.pools import LocalPool, Pool, cluster_pool, default_jobs
from ..services.batch.report import BatchClip, BatchReport
from ..services.batch.run import TIMEOUT, Run

_Path: TypeAlias = str | os.PathLike[str]
_MOST_JOBS = 256
_LONGEST_TIMEOUT = 86_400  # seconds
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


def batch(
    clips: _Path | Iterable[_Path],
    rigs: _Path | Iterable[_Path],
    output: _Path,
    *,
    format: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float = TIMEOUT,
    force: bool = False,
    progress: Callable[[BatchClip, int, int], None] | None = None,
    action: str | None = None,
    bone_map: _Path | None = None,
    ground: _Path | None = None,
    overrides: Mapping[str, Mapping[str, Any]] | None = None,
    **settings: Any,
) -> BatchReport:
    """Retarget many clips on to one or more characters, in other Blender processes.

    The open file is not touched. A clip that an earlier run finished is skipped, unless its inputs
    or options have changed. A clip that fails is in the report, and raises nothing.

    A file that is in the way of a result is kept under a name such as walk.backup-1.glb, with a
    warning, unless it is as an earlier run wrote it for the same character and clip.

    Args:
        clips: Files, folders and patterns such as "mocap/**/*.bvh".
        rigs: The characters' files.
        output: A folder, or one .glb, .fbx, .vrm or .blend that takes all the clips.
        format: "glb", "fbx", "vrm", "vrma", "blend" or "bvh", for the files in a folder. The
            default is "glb", or the usual format of an `engine` that is given.
        jobs: The number of worker processes. The default is one for each core, up to 4.
        scheduler: The address of a Dask scheduler, whose workers are used in place of `jobs`.
        timeout: The seconds after which a clip fails.
        force: Do finished clips again.
        progress: Called as each clip ends, with its `BatchClip`, the number that have ended and
            the total.
        action: The name of the action to take from each clip.
        bone_map: The path of a JSON bone map.
        ground: A file that holds the ground, or the name of an object in the rig's file.
        overrides: Settings for some clips alone, by a clip's name or a pattern such as "Jump*".
            They may also give `bone_map`, `fps`, `path`, `look_at`, `spine` and `foot_bones`.
        **settings: The other keyword arguments of `retarget_file` and `warp_file`, except
            `save_map`. `all_actions=True` takes every action of each clip.

    Returns:
        A `BatchReport`, which is also written with the results as JSON and as HTML.

    Raises:
        PosewrightError: An argument is wrong, no clip is found, a rig cannot be loaded, a result
            would overwrite an input, or the workers cannot be started or reached.
    """
    given = _paths(clips, "clips")
    rig_files = list(dict.fromkeys(map(absolute, _paths(rigs, "rigs"))))
    usual = split_export(settings)[0].habits.suffixes[0]
    layout = Layout.of(as_path(output, "output"), format, usual)
    _check(jobs, scheduler, timeout, action, settings)
    named = {name: settings.pop(name) for name in _OPTIONS if name in settings}
    if bone_map is not None:
        named["bone_map"] = str(absolute(as_path(bone_map, "bone_map")))
    others = {*rig_files, layout.output}
    if ground is not None:
        if is_file := (place := as_path(ground, "ground")).is_file():
            others.add(absolute(place))
        named["ground"] = str(absolute(place) if is_file else ground)
    options = Options(**named, settings=settings, overrides=_overrides(overrides))

    def find(written: set[Path]) -> list[Source]:
        return find_clips(given, action, layout.output, others | written)

    def pool() -> Pool:
        return cluster_pool(scheduler) if scheduler else LocalPool(jobs or default_jobs())

    run = Run(find, rig_files, layout, options, pool, timeout, force)
    return run.complete(progress)


def _paths(value: Any, name: str) -> list[Path]:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    if not (paths := [as_path(each, name) for each in (value if several else [value])]):
        raise PosewrightError(f"'{name}' is empty. Give at least one path.")
    return paths


def _overrides(given: Any) -> dict[str, dict[str, Any]]:
    """Check the overrides' layout, and make their bone maps' paths absolute."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(
        isinstance(name, str) and isinstance(each, Mapping) for name, each in given.items()
    ):
        raise PosewrightError(f"'overrides' is {given!r}; give settings by the names of clips.")
    found = {name: dict(each) for name, each in given.items()}
    for each in (each for each in found.values() if each.get("bone_map") is not None):
        each["bone_map"] = str(absolute(as_path(each["bone_map"], "bone_map")))
    return found


def _check(jobs: Any, scheduler: Any, timeout: Any, action: Any, settings: dict[str, Any]) -> None:
    if jobs is not None and not (type(jobs) is int and 1 <= jobs <= _MOST_JOBS):
        raise PosewrightError(f"'jobs' is {jobs!r}; it must be from 1 to {_MOST_JOBS}.")
    if not (isinstance(timeout, Real) and 0 < float(timeout) <= _LONGEST_TIMEOUT):
        raise PosewrightError(f"'timeout' is {timeout!r}; give up to {_LONGEST_TIMEOUT} seconds.")
    for name, value in (("scheduler", scheduler), ("action", action)):
        if not isinstance(value, str | None):
            raise PosewrightError(f"'{name}' is {value!r}; it must be a string.")
    if scheduler and jobs:
        raise PosewrightError("Give 'jobs' or 'scheduler', not both: a cluster has its own size.")
    if action is not None and settings.get("all_actions"):
        raise PosewrightError("Give 'action' or 'all_actions', not both.")
