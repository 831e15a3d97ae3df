"""Store what a pose's action cannot hold in its curves, as JSON in a custom property."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ..anim.skeleton import Skeleton
from ..errors import PosewrightError
from .keys import Curve, Keys
from .model import REST, Pose

VERSION = 2  # has "resting"; a pose without that is written as version 1, for older releases


def dumps(pose: Pose, catalog: str = "", resting: Collection[str] = ()) -> str:
    """Write a pose's shape keys, Euler orders, catalog and the rest pose of its rig.

    The `resting` bones have no curves, so the channels that they hold at rest are listed.
    """
    data: dict[str, Any] = {
        "version": VERSION if resting else 1,
        "start": pose.start,
        "frames": len(pose),
        "catalog": catalog,
        "orders": {
            b: order
            for b, order in pose.orders.items()
            if ".rotation_euler" in pose.bones.get(b, ())
        },
        "shapes": {
            mesh: {key: values[:, 0].tolist() for key, values in keys.items()}
            for mesh, keys in pose.shapes.items()
        },
    }
    for name in resting:
        data.setdefault("resting", {}).setdefault(" ".join(pose.bones[name]), []).append(name)
    for (mesh, key), curve in pose.shape_curves.items():
        if key in pose.shapes.get(mesh, ()):
            own = curve.keys
            row = [own.points.tolist(), own.styles.tolist(), own.effects.tolist(), own.smoothing]
            data.setdefault("shape_curves", {}).setdefault(mesh, {})[key] = row
    if rig := pose.skeleton:
        table = np.hstack([rig.heads, rig.tails, rig.orientations])
        data["rig"] = {
            "name": rig.name,
            "scale": pose.scale,
            "origin": rig.origin.tolist(),
            "bones": rig.names,
            "parents": rig.parents,
            "connected": sorted(rig.connected),
            "rest": [[float(f"{value:.6g}") for value in row] for row in table.tolist()],
        }
    return json.dumps(data, separators=(",", ":"), ensure_ascii=False)


def read(text: object, name: str) -> dict[str, Any]:
    """Parse the property of the pose called `name`. A pose that Blender made has none, and gives
    {}.
    """
    if text is None:
        return {}
    try:
        data = json.loads(str(text))
        newer = data["version"] > VERSION
    except (ValueError, LookupError, TypeError):
        raise _damaged(name) from None
    if newer:
        raise PosewrightError(
            f"Pose '{name}' was saved by a newer Posewright. Update it to use it."
        )
    return dict(data)


def completed(pose: Pose, data: dict[str, Any], name: str, frames: int) -> Pose:
    """Add what `read` returned to a pose of so many `frames`, read from the action's curves."""
    try:
        rows = np.arange(frames)[:, None]
        shapes = {
            mesh: {key: np.array(each, float).take(rows, mode="clip") for key, each in keys.items()}
            for mesh, keys in data.get("shapes", {}).items()
        }
        curves = {
            (mesh, key): Curve(_keys(*row), shapes[mesh][key][:, 0])
            for mesh, keys in data.get("shape_curves", {}).items()
            for key, row in keys.items()
        }
        resting = {
            bone: {path: np.tile(REST[path], (frames, 1)) for path in paths.split()}
            for paths, names in data.get("resting", {}).items()
            for bone in names
        }
        pose = replace(
            pose,
            bones={**pose.bones, **{b: own | pose.bones.get(b, {}) for b, own in resting.items()}},
            shapes=shapes,
            shape_curves=curves,
            orders=dict(data.get("orders", {})),
        )
        if not (rig := data.get("rig")):
            return pose
        heads, tails, orientations = np.hsplit(np.array(rig["rest"], float), [3, 6])
        bones = rig["name"], tuple(rig["bones"]), tuple(rig["parents"])
        rest = heads, tails, orientations, np.array(rig["origin"], float)
        skeleton = Skeleton(*bones, *rest, frozenset(rig["connected"]))
        return replace(pose, skeleton=skeleton, scale=float(rig["scale"]))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _damaged(name) from None


def _keys(points: Any, styles: Any, effects: Any, smoothing: int) -> Keys:
    count = len(points)
    return Keys(
        np.array(points, float).reshape(count, 3, 2),
        np.array(styles, int).reshape(count, 5),
        np.array(effects, float).reshape(count, 3),
        int(bool(smoothing)),
    )


def _damaged(name: str) -> PosewrightError:
    return PosewrightError(
        f"The custom property 'posewright_pose' of pose '{name}' is damaged. Delete the property."
    )
