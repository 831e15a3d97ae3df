"""Time the drawing of the Pose Library panel with 20 poses and with 2,000. It needs a window:

blender --python scripts/benchmark_panel.py        with the extension enabled
"""

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import bpy

api, gallery, panels = (
    import_module(f"bl_ext.user_default.posewright.{name}")
    for name in ("api", "operators.poses.gallery", "panels.poses.sidebar")
)
times: list[float] = []
untimed = panels.POSEWRIGHT_PT_poses.draw


def timed(self: Any, context: Any) -> None:
    start = time.perf_counter()
    untimed(self, context)
    times.append(time.perf_counter() - start)


def steps(context: Any, folder: str) -> Iterator[None]:
    panels.POSEWRIGHT_PT_poses.draw = timed
    bpy.ops.object.armature_add()
    area = next(a for a in context.window_manager.windows[0].screen.areas if a.type == "VIEW_3D")
    area.spaces.active.show_region_ui = True
    context.preferences.filepaths.asset_libraries.new(name="Benchmark", directory=folder)
    pose = api.create_pose(context.view_layer.objects.active, "Pose")
    file, made = api.copy_pose(pose, library=folder).file, 1
    yield
    next(r for r in area.regions if r.type == "UI").active_panel_category = "Poses"
    for count in (20, 2000):
        for number in range(made, count):
            pose.copy().asset_mark()
            shutil.copy(file, file.with_name(f"{number}.blend"))
        made = count
        for library in ("LOCAL", "Benchmark"):
            state, start = context.window_manager.posewright_poses, time.perf_counter()
            state.library = library
            while len(gallery.shown(state)) < count:
                yield
            reading = time.perf_counter() - start
            times.clear()
            while len(times) < 60:
                area.tag_redraw()
                yield
            taken = 1e3 * statistics.median(times)
            print(
                f"{count:5} poses in {library:10}{taken:6.2f} ms a draw, after {reading:.1f} s",
                flush=True,
            )
    shutil.rmtree(folder)
    os._exit(0)


script = steps(bpy.context, tempfile.mkdtemp())
bpy.app.timers.register(lambda: next(script) or 0.05, first_interval=1)
