"""Time 40 pose drivers of 8 targets against a cached numpy function in the driver namespace.

uv run --no-sync python scripts/benchmark_drivers.py
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import bpy
import numpy as np

import posewright
from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.anim.skeleton import Skeleton
from posewright.core.math import quat
from posewright.core.pose_driver.coordinates import features
from posewright.core.pose_driver.model import Driver, Output, Target, Transform, triple
from posewright.core.pose_driver.solver import Solver
from posewright.services.pose_driver import store

DRIVERS, TARGETS, DRIVEN, FRAMES = 40, 8, 5, 60


def make_rig(name: str) -> Any:
    """Its mesh is one triangle, so that only the drivers cost anything."""
    count = DRIVERS * (1 + DRIVEN)
    heads = np.random.default_rng(0).normal(size=(count, 3))
    names, parents = tuple(map(str, range(count))), (-1,) * count
    rig: Any = builders.build_armature(
        Skeleton(name, names, parents, heads, heads + 0.1, quat.identity(count), np.zeros(3))
    )
    mesh = builders.build_ground(f"{name} Mesh", np.eye(3), np.array([[0, 1, 2]]))
    mesh.parent = rig
    for number in range(DRIVERS * TARGETS + 1):
        mesh.shape_key_add(name=str(number))
    return rig


def add_drivers(rig: Any, channels: tuple[int, int, int]) -> None:
    """Each target has a shape key, and moves 5 bones on this many axes of each transform."""
    rng, mesh = np.random.default_rng(1), rig.children[0]
    used = np.arange(3) < np.array(channels)[:, None]

    def moved() -> Transform:
        return Transform(*map(triple, rng.normal(0, 0.1, (3, 3)) * used + [[0], [0], [1]]))

    for number in range(DRIVERS):
        targets = [
            Target(
                str(target),
                [Transform(rotation=triple(rng.normal(0, 0.7, 3)))],
                [Output(mesh, str(1 + number * TARGETS + target))],
                {str(DRIVERS + DRIVEN * number + n): moved() for n in range(DRIVEN * used.any())},
            )
            for target in range(TARGETS)
        ]
        store.add(rig, Driver(str(number), [str(number)], targets=targets))


def add_python_drivers(rig: Any, like: Any) -> None:
    solvers = [Solver(store.definition(each)) for each in api.pose_drivers(like)]
    goals = [features(each.targets[:, 0], "SWING_ANGLE", "Y") for each in solvers]
    cache: list[Any] = [(None, None)] * DRIVERS

    def rbf(number: int, target: int, *turn: float) -> float:
        if cache[number][0] != turn:
            (w, x, y, z), solver = turn, solvers[number]
            n = max((w * w + y * y) ** 0.5, 1e-9)
            cosines = goals[number] @ (n, (w * z - y * x) / n, (w * x + y * z) / n)
            apart = 2 * np.arccos(np.minimum(np.abs(cosines), 1))
            found = (solver.inverse @ np.exp(-apart / solver.radius**2)).clip(0, 1)
            found /= max(found.sum(), 1)
            cache[number] = turn, np.where(found > 1e-4, found, 0).tolist()
        return float(cache[number][1][target])

    bpy.app.driver_namespace["rbf"] = rbf
    for index, key in enumerate(rig.children[0].data.shape_keys.key_blocks[1:]):
        curve = key.driver_add("value")
        curve.keyframe_points.clear()
        for axis in "wxyz":
            variable = curve.driver.variables.new()
            variable.name, variable.type, each = axis, "TRANSFORMS", variable.targets[0]
            each.id, each.bone_target, each.rotation_mode = rig, str(index // TARGETS), "QUATERNION"
            each.transform_type, each.transform_space = f"ROT_{axis.upper()}", "LOCAL_SPACE"
        curve.driver.expression = f"rbf({index // TARGETS},{index % TARGETS},w,x,y,z)"


def animate(rig: Any) -> None:
    rng = np.random.default_rng(2)
    for bone in rig.pose.bones[:DRIVERS]:
        for frame in (0, FRAMES):
            bone.rotation_quaternion = quat.from_euler(rng.normal(0, 0.7, 3), "XYZ")
            bone.keyframe_insert("rotation_quaternion", frame=frame)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def per_frame(rig: Any, rigs: list[Any]) -> float:
    scene = bpy.context.scene
    for each in rigs:
        each.hide_viewport = each.children[0].hide_viewport = each != rig
    scene.frame_set(0)
    return milliseconds(lambda: [scene.frame_set(f + 1) for f in range(FRAMES)]) / FRAMES


def main() -> None:
    posewright.register()
    file_import.clear_session()
    bpy.context.preferences.filepaths.use_scripts_auto_execute = True
    print(f"Blender {bpy.app.version_string}, {os.cpu_count()} cores")
    cases = {
        "compiled, shape keys": (0, 0, 0),
        "and 200 bones, 2 channels": (1, 1, 0),
        "and 200 bones, 9 channels": (3, 3, 3),
    }
    made: dict[str, Any] = {}
    for label, channels in cases.items():
        for other in made.values():
            other.hide_viewport = other.children[0].hide_viewport = True
        add_drivers(made.setdefault(label, make_rig(label)), channels)
    compiled = next(iter(made.values()))
    add_python_drivers(made.setdefault("cached numpy function", make_rig("Python")), compiled)
    rigs = list(made.values())
    for rig in rigs:
        animate(rig)
    times = np.median([[per_frame(rig, rigs) for rig in rigs] for _ in range(5)], axis=0)
    for (label, rig), taken in zip(made.items(), times, strict=True):
        keys = rig.children[0].data.shape_keys
        count = len(rig.animation_data.drivers) + len(keys.animation_data.drivers)
        edits = [
            milliseconds(partial(api.edit_pose_driver, each, threshold=1e-4))
            for each in api.pose_drivers(rig)[:5]
        ]
        edit = f"{statistics.median(edits):7.0f} ms an edit" if edits else ""
        print(f"{label:28}{count:5} drivers{taken:7.2f} ms a frame{taken / times[-1]:6.2f} x{edit}")
    values = []
    for rig in (compiled, rigs[-1]):
        per_frame(rig, rigs)
        values.append([key.value for key in rig.children[0].data.shape_keys.key_blocks[1:]])
    print(f"The two ways differ by {np.abs(np.diff(values, axis=0)).max():.0e}")
    sys.stdout.flush()
    os._exit(0)  # bpy can hang while it shuts down


if __name__ == "__main__":
    main()
