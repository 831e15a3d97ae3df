"""Run Blender's USD importer, and find the frame rate, which it does not tell."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Action

from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ..anim import actions
from ..scene import session
from ..system import bulk
from ..system.disk import scratch_folder

_USUAL_RATE = 30.0
_RATE_RANGE = (20, 240)  # frames a second; keys at any other spacing are not samples
_PROBE_RATE = 100  # time codes a second; any would do
_NO_STAGING = dict.fromkeys(("import_cameras", "import_lights", "create_world_material"), False)
_ONLY_SKELETONS = dict.fromkeys(("import_meshes", "import_materials", "import_volumes"), False)


def build(path: Path) -> float:
    """Import a file, and return the frame rate in which its keys are then timed."""
    options: Any = bpy.app.build_options
    if not options.usd:
        raise PosewrightError(
            f"this Blender ({bpy.app.version_string}) was built without USD. "
            "Use Blender 4.2 or later from blender.org."
        )
    caches, made = len(bpy.data.cache_files), _imported(path)
    if not len(steps := np.diff(times := _key_times(made))):
        return _USUAL_RATE
    rate = _time_codes_a_second(path, float(np.ptp(times)))
    # Objects that move are played straight from the file, a time code to a frame.
    if len(bpy.data.cache_files) > caches or abs(np.median(steps) - 1) < 1e-3:
        return rate
    rates = (round(rate / float(np.median(steps)), 2), rate)
    fps = next((each for each in rates if _RATE_RANGE[0] <= each <= _RATE_RANGE[1]), _USUAL_RATE)
    for curve in (curve for action in made for curve in actions.curves(action, None)):
        for part in ("co", "handle_left", "handle_right"):
            points = bulk.read_floats(curve.keyframe_points, part, 2) * [fps / rate, 1]
            curve.keyframe_points.foreach_set(part, points.astype(np.float32).ravel())
    return fps


def _imported(path: Path, **options: bool) -> list[Action]:
    before, importer = set(bpy.data.actions), bpy.ops.wm.usd_import
    try:
        more: dict[str, Any] = _NO_STAGING | options
        importer(filepath=str(path.absolute()), set_frame_range=False, relative_path=False, **more)
    except RuntimeError:
        raise PosewrightError("it is cut off, or is not USD. Export or copy it again.") from None
    return list(set(bpy.data.actions) - before)


def _key_times(made: list[Action]) -> Array:
    """Return the frames on which these actions key any bone."""
    curves = (c for each in made for c in actions.curves(each, None) if "pose." in c.data_path)
    times = [actions.keys_of(curve)[:, 0] for curve in curves]
    return np.unique(np.concatenate([[], *times]))


def _time_codes_a_second(path: Path, span: float) -> float:
    """Measure the rate of a file whose keys `span` so many time codes.

    USD's Python module is not in every Blender. USD retimes a sublayer to the rate of the layer
    that holds it, so the keys are imported again under a layer whose rate is known.
    """
    before = session.data_blocks()
    layer = f"timeCodesPerSecond = {_PROBE_RATE}\nsubLayers = [@@@{path.absolute().as_posix()}@@@]"
    try:
        with scratch_folder() as folder:
            (probe := folder / "probe.usda").write_text(f"#usda 1.0\n(\n{layer}\n)\n", "utf-8")
            times = _key_times(_imported(probe, **_ONLY_SKELETONS))
    finally:
        bpy.data.batch_remove(list(session.data_blocks() - before))
    if len(times) < 2:
        raise PosewrightError("its frame rate cannot be found. Give it a plainer name and folder.")
    return round(_PROBE_RATE * span / float(np.ptp(times)), 3)
