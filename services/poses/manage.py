"""Update, rename, copy, assign and delete poses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Action, Object

from ...bridge.anim import actions
from ...bridge.poses import assets
from ...bridge.poses import library as files
from ...bridge.poses.capture import capture
from ...core.errors import PosewrightError
from ...core.poses.model import Pose
from . import storage
from .rigs import bones_to_store, chosen_bones, require_posable
from .storage import AnyPose, Destination, PoseAsset

UPDATE_MODES = ("ADJUST", "REPLACE", "ADD", "REMOVE")


def update_pose(rig: Object, pose: AnyPose, mode: str, bones: Sequence[str] | None) -> None:
    """Change a stored pose from the rig's current one, in one of the UPDATE_MODES."""
    wanted = (bones_to_store if mode in ("REPLACE", "ADD") else chosen_bones)(rig, bones)

    def edit(action: Action) -> None:
        old = assets.read_pose(action, rig)
        if len(old) > 1 and mode != "REMOVE":
            raise PosewrightError(f"'{action.name}' is a snippet. Make a new one in its place.")
        new = _updated(rig, old, mode, wanted)
        if len(old) > 1 and new.bones:  # the other bones keep their own keys and handles
            assets.remove_bones(action, rig, new)
        else:
            assets.write_pose(action, rig, new)

    storage.change(pose, edit)


def _updated(rig: Object, old: Pose, mode: str, wanted: list[str]) -> Pose:
    """Return the stored pose `old` as it is after an update of the `wanted` bones."""
    if mode == "REMOVE":
        gone = set(wanted)
        return replace(old, bones={b: v for b, v in old.bones.items() if b not in gone})
    if mode == "ADJUST":
        wanted = [name for name in old.bones if name in rig.pose.bones]
    new = capture(rig, wanted, shape_keys=bool(old.shapes))
    if mode == "REPLACE":
        return new
    if mode == "ADD":
        new = replace(new, shapes=old.shapes)
    merged: dict[str, Any] = {
        "bones": {**old.bones, **new.bones},
        "orders": {**old.orders, **new.orders},
    }
    return replace(new, **merged, others=old.others | new.others, start=old.start)


def rename_pose(pose: AnyPose, name: str) -> Any:
    """Rename a pose and return it. One in a library comes back as a new PoseAsset."""
    if storage.local_action(pose) is not None:
        return storage.change(pose, lambda action: setattr(action, "name", name))
    assert isinstance(pose, PoseAsset) and pose.file
    renamed = replace(pose, name=files.rename(pose.file, pose.name, name))
    storage.notify_changed()
    return renamed


def delete_pose(pose: AnyPose) -> None:
    """Delete a pose. One that is in use only stops being an asset."""
    if (action := storage.local_action(pose)) is None:
        assert isinstance(pose, PoseAsset) and pose.file
        files.delete(pose.file, pose.name)
    elif action.library:
        raise PosewrightError(f"Pose '{action.name}' is linked from a library. Delete it there.")
    elif action.asset_data is None:
        raise PosewrightError(f"Action '{action.name}' is no pose asset. Pick one that is.")
    elif action.users > action.use_fake_user + _links_to(action):
        action.asset_clear()
    else:
        bpy.data.actions.remove(action)
    storage.notify_changed()


def _links_to(action: Action) -> int:
    """Count the pose driver targets that follow an action, which need not keep it in the file."""
    items = (item for obj in bpy.data.objects for item in obj.posewright_drivers.drivers)  # type: ignore[attr-defined]
    return sum(target.link_action == action for item in items for target in item.targets)


def copy_pose(pose: AnyPose, destination: Destination) -> Any:
    """Store a new asset with the same keys, properties, preview and description."""
    with storage.opened(pose) as action:
        name, values, preview = (
            action.name,
            assets.read_pose(action, None),
            assets.read_preview(action),
        )
        about = assets.contents_of(action)
    return destination.store(name, values, None, preview, about)


def assign_pose(rig: Object, pose: AnyPose) -> Action:
    """Make a pose the rig's action, and note the action that it replaces."""
    way_back = require_posable(rig).posewright_way_back  # type: ignore[attr-defined]
    if rig.animation_data and rig.animation_data.use_tweak_mode:
        raise PosewrightError(f"'{rig.name}' is in NLA tweak mode. Leave it first.")
    if actions.is_blended(rig):
        raise PosewrightError(
            f"'{rig.name}' has layers, or its NLA blends its action, so the pose would be added "
            "to that motion. Merge the layers first, or assign the pose to another rig."
        )
    action: Action = storage.local_action(pose) or copy_pose(pose, Destination(catalog=""))
    current, slot = actions.assigned(rig)
    if current is None or current not in (way_back.pose, action):
        if way_back.action and not way_back.action.library:
            way_back.action.use_fake_user = True  # it loses the user that kept it in the file
        way_back.action, way_back.slot = current, slot
    way_back.pose = action
    actions.assign(rig, action)
    return action


def can_go_back(rig: Any) -> bool:
    """Tell whether the rig still plays the pose that `assign_pose` gave it."""
    pose = rig.posewright_way_back.pose
    return pose is not None and actions.assigned(rig)[0] == pose


def go_back(rig: Any) -> None:
    """Assign the action that the rig had before `assign_pose`."""
    way_back = rig.posewright_way_back
    actions.assign(rig, way_back.action, way_back.slot)
    way_back.pose = way_back.action = None
