"""Store what a pose's action cannot hold in its curves, as JSON in a custom property."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from ..anim.skeleton import Skeleton
from ..errors import PosewrightError
from .model import Pose

VERSION = 1


def dumps(pose: Pose, catalog: str = "") -> str:
    """Write a pose's shape keys, Euler orders, catalog and the rest pose of its rig."""
    data: dict[str, Any] = {
        "version": VERSION,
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


def completed(pose: Pose, data: dict[str, Any], name: str) -> Pose:
    """Add what `read` returned to a pose that was read from the action's curves."""
    try:
        shapes = {
            mesh: {key: np.array(values, float)[: len(pose), None] for key, values in keys.items()}
            for mesh, keys in data.get("shapes", {}).items()
        }
        pose = replace(pose, shapes=shapes, orders=dict(data.get("orders", {})))
        if not (rig := data.get("rig")):
            return pose
        heads, tails, orientations = np.hsplit(np.array(rig["rest"], float), [3, 6])
        bones = rig["name"], tuple(rig["bones"]), tuple(rig["parents"])
        rest = heads, tails, orientations, np.array(rig["origin"], float)
        skeleton = Skeleton(*bones, *rest, frozenset(rig["connected"]))
        return replace(pose, skeleton=skeleton, scale=float(rig["scale"]))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _damaged(name) from None


def _damaged(name: str) -> PosewrightError:
    return PosewrightError(
        f"The custom property 'posewright_pose' of pose '{name}' is damaged. Delete the property."
    )
