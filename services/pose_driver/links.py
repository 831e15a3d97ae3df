"""Keep a target at the pose asset that it is linked to."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...bridge.anim import actions, pose_state
from ...bridge.pose_driver import rig_state
from ...bridge.poses import library
from ...bridge.system.fingerprint import Fingerprint
from ...core.errors import PosewrightError
from ...core.pose_driver.model import Driver, Target
from ...core.poses.model import Pose
from ...properties.pose_driver import drivers_of
from ..poses import storage
from ..poses.storage import AnyPose, PoseAsset
from . import store, targets
from .capture import target_from_asset
from .changes import with_target
from .store import PoseDriver, definition

_SAME = 1e-4  # units or radians; stored values have single precision


@dataclass(frozen=True)
class Link:
    """What `Target.link` holds. A pose of the open file is `Target.link_action`."""

    name: str = ""
    file: str = ""  # absolute; empty for the open file
    library: str = ""  # by its name in the preferences, to find the file on another machine
    within: str = ""  # the file's path from that library, or else from the open file's folder
    is_asset: bool = True
    digest: str = ""  # of the pose when it was last followed
    reading: list[str] = field(default_factory=list)  # how the driver then read its sources
    sources: list[list[float]] = field(default_factory=list)  # the values that the pose gave
    bones: dict[str, list[float]] = field(default_factory=dict)
    problem: str = ""  # why the pose is not being followed
    ended: bool = False  # by a change of the target's own values

    @classmethod
    def of(cls, target: Any) -> "Link | None":
        """Read the link of a `Target` or of a stored one."""
        if not target.link:
            return None
        known = {each.name for each in fields(cls)}
        return cls(**{k: v for k, v in json.loads(target.link).items() if k in known})

    @property
    def text(self) -> str:
        return json.dumps(asdict(self))

    @property
    def path(self) -> Path:
        """Where the pose's file is now."""
        root = library.known_libraries().get(self.library) if self.library else _own_folder()
        moved = Path(os.path.normpath(root / self.within)) if root and self.within else None
        return moved if moved and moved.is_file() else Path(self.file)


def _own_folder() -> Path | None:
    return Path(bpy.data.filepath).parent if bpy.data.filepath else None


def _link_to(pose: AnyPose) -> Link:
    """Make a link that only says where a pose is."""
    if (action := storage.local_action(pose)) is not None:
        return Link(action.name, is_asset=action.asset_data is not None)
    file = Path(pose.file).absolute()  # type: ignore[arg-type]
    for name, root in library.known_libraries().items():
        if root.absolute() in file.parents:
            return Link(pose.name, str(file), name, file.relative_to(root.absolute()).as_posix())
    within = ""
    if folder := _own_folder():
        with suppress(ValueError):  # it is on another drive
            within = Path(os.path.relpath(file, folder)).as_posix()
    return Link(pose.name, str(file), within=within)


def _digest(values: Pose) -> str:
    rows = ((b, path, v[0]) for b, own in values.bones.items() for path, v in own.items())
    return str(Fingerprint(sorted((b, p, (v.round(6) + 0.0).tolist()) for b, p, v in rows)))


def _reading(driver: Driver) -> list[str]:
    return [str(driver.settings.space == "EVAL"), *driver.read_bones]


@contextmanager
def _at_rest(rig: Object) -> Iterator[None]:
    """Have the rig at rest for the block, so that a pose gives the same whatever was posed."""
    if rig.data.pose_position == "REST" or rig.mode == "EDIT":
        raise PosewrightError(f"'{rig.name}' is in Rest Position or Edit Mode. Go back to posing.")
    in_layer = rig.name in bpy.context.view_layer.objects
    if not (in_layer and (rig.visible_get() or rig.hide_get()) and not rig.hide_viewport):
        raise PosewrightError(f"'{rig.name}' is disabled in this view layer. Show it.")
    states = list(map(pose_state.capture, rig.pose.bones))
    bpy.context.view_layer.update()  # or a pending evaluation of its keys would undo the pose
    pose_state.clear_pose(rig)
    try:
        yield
    finally:
        for bone, state in zip(rig.pose.bones, states, strict=True):
            pose_state.restore(bone, state)
        bpy.context.view_layer.update()


def _linked(driver: Driver, target: Target, pose: AnyPose, values: Pose, bones: Any) -> Target:
    """Note in a target that it is at a pose, which gave it these `bones`."""
    link = replace(
        _link_to(pose),
        digest=_digest(values),
        reading=_reading(driver),
        sources=[each.change.tolist() for each in target.sources],
        bones={name: target.bones[name].change.tolist() for name in bones},
    )
    return replace(target, link=link.text, link_action=storage.local_action(pose))


def _moved_to(rig: Object, driver: Driver, target: Target, pose: AnyPose, values: Pose) -> Target:
    """Return a target at a pose, and linked to it. Bones that it was given by hand stay."""
    if len(values) > 1:
        raise PosewrightError(f"'{pose.name}' has keys on several frames. Keep it to one pose.")
    needed = rig_state.upstream(rig, driver.sources) & values.bones.keys()
    if not any(b in driver.sources or not rig.data.bones[b].use_deform for b in needed):
        raise PosewrightError(
            f"Pose '{pose.name}' has no source bone of '{driver.name}', nor a control that moves "
            "one. Add one to it, or pick another pose."
        )
    with _at_rest(rig):
        now = target_from_asset(rig, driver, target.name, pose)
    old = Link.of(target)
    given = {*values.bones, *(old.bones if old and not old.ended else ())}
    own = {name: each for name, each in target.bones.items() if name not in given}
    moved = replace(target, sources=now.sources, controls=now.controls, bones=own | dict(now.bones))
    return _linked(driver, moved, pose, values, now.bones)


def link_target(driver: PoseDriver, name: str, pose: AnyPose | None) -> None:
    """Put a target at a pose and have it follow that. With None it only stops following."""
    old, rig = definition(driver), driver.rig
    store.editable(rig)
    target = old.target(name)
    if pose is None:
        row = store.item_of(driver).targets[old.index(name)]
        row.link, row.link_action = "", None
        return
    if old.parents:
        raise PosewrightError(
            f"'{old.name}' is a combination, which has no poses. Link the targets that it combines."
        )
    moved = _moved_to(rig, old, target, pose, storage.load(pose, rig))
    store.commit(driver, with_target(old, name, moved))


def add_linked(
    driver: PoseDriver, poses: Iterable[AnyPose], skipped: list[str] | None = None
) -> list[str]:
    """Do as `targets.add_from_assets`, and link each target to its pose."""
    poses = list(poses)
    with _at_rest(driver.rig):
        names = targets.add_from_assets(driver, poses, skipped)
    now, rows = definition(driver), store.item_of(driver).targets
    for pose in (each for each in poses if each.name in names):
        target, row = now.target(pose.name), rows[now.index(pose.name)]
        linked = _linked(now, target, pose, storage.load(pose, driver.rig), target.bones)
        row.link, row.link_action = linked.link, linked.link_action
    return names


def _is_edited(driver: Driver, target: Target, link: Link) -> bool:
    """Tell whether a target's values are no longer those that its pose gave it."""
    pairs = [(target.bones.get(name), values) for name, values in link.bones.items()]
    if link.reading == _reading(driver):
        pairs += zip(target.sources, link.sources, strict=False)
    return any(now is None or np.abs(now.change - then).max() > _SAME for now, then in pairs)


def end_edited(driver: PoseDriver) -> None:
    """End the link of each target whose values the user has changed."""
    rows = store.item_of(driver).targets
    if not any(row.link for row in rows):
        return
    now = definition(driver)
    for row, target in zip(rows, now.targets, strict=True):
        if (link := Link.of(target)) and not link.ended and _is_edited(now, target, link):
            row.link, row.link_action = Link(name_of(row), ended=True).text, None


def name_of(row: Any) -> str:
    """Name the pose that a stored target is, or was, linked to."""
    return str(row.link_action.name if row.link_action else Link.of(row).name)


def _find(rig: Object, target: Target, link: Link) -> AnyPose:
    """Find a link's pose. In a file, a renamed one is the only one, or has the same values."""
    if not link.file:
        action = target.link_action
        if action is None or (link.is_asset and action.asset_data is None):
            raise PosewrightError("It has been deleted. Pick another, or clear the link.")
        return action
    if not (file := link.path).is_file():
        raise PosewrightError(f"Its file '{file}' is missing. Put it back, or pick another pose.")
    poses = storage.poses_in(file, {})
    found = [each for each in poses if each.name == link.name]
    if not found and len(poses) == 1 and library.is_pose_file(file):
        found = poses
    found = found or [each for each in poses if _digest(storage.load(each, rig)) == link.digest]
    if len(found) != 1:
        raise PosewrightError(f"It is no longer in '{file}'. Pick another, or clear the link.")
    return PoseAsset(found[0].name, file)


def _followed(rig: Object, driver: Driver, target: Target, link: Link) -> Target | None:
    """Return a target as its pose now has it, or None if that is as it is."""
    pose = _find(rig, target, link)
    values = storage.load(pose, rig)
    if (_digest(values), _reading(driver)) != (link.digest, link.reading):
        return _moved_to(rig, driver, target, pose, values)
    return None if pose.name == link.name else _linked(driver, target, pose, values, link.bones)


def _commit_each(driver: PoseDriver, moved: Mapping[str, Target]) -> dict[str, str]:
    """Commit these targets, and return the error of each that does not compile.

    They are tried together first, as one may have moved to where another was.
    """
    errors, now = {}, definition(driver)
    with suppress(PosewrightError):
        store.commit(driver, replace(now, targets=[moved.get(t.name, t) for t in now.targets]))
        return {}
    for name, target in moved.items():
        try:
            store.commit(driver, with_target(definition(driver), name, target))
        except PosewrightError as error:
            errors[name] = str(error)
    return errors


def refresh(driver: PoseDriver) -> list[str]:
    """Bring a driver's linked targets to their poses, and name those that have changed.

    One that cannot follow keeps its values, and `warning_of` says why.
    """
    if not any(row.link for row in store.item_of(driver).targets):
        return []
    end_edited(driver)
    now, moved, errors = definition(driver), {}, {}
    for target in now.targets:
        if (link := Link.of(target)) and not link.ended:
            try:
                if followed := _followed(driver.rig, now, target, link):
                    moved[target.name] = followed
            except PosewrightError as error:
                errors[target.name] = str(error)
    errors |= _commit_each(driver, moved) if moved else {}
    for row in store.item_of(driver).targets:
        if (link := Link.of(row)) and link.problem != errors.get(row.name, ""):
            row.link = replace(link, problem=errors.get(row.name, "")).text
    return [name for name in moved if name not in errors]


def warning_of(row: Any) -> str:
    """Say why a stored target does not follow its pose, or return ""."""
    if (link := Link.of(row)) is None or not link.problem:
        return ""
    return (
        f"Target '{row.name}' cannot follow pose '{name_of(row)}', and keeps its last values. "
        f"{link.problem}"
    )


def stamp_of(row: Any) -> object:
    """Return what changes whenever a stored target's pose may have, without loading the pose."""
    if action := row.link_action:
        curves = actions.playing(action, row.id_data).values()
        keys = (actions.keys_of(curve) for each in curves for curve in each)
        return action.name, action.asset_data is None, str(Fingerprint(*keys))
    if (link := Link.of(row)) and link.file:
        with suppress(OSError):
            found = link.path.stat()
            return found.st_mtime_ns, found.st_size
    return None


def linked_drivers() -> Iterator[PoseDriver]:
    """Yield the scene's editable drivers that have a linked target."""
    for rig in [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]:
        with suppress(PosewrightError):
            items = () if store.is_linked(rig) else drivers_of(rig).drivers
            uids = [item.uid for item in items if any(row.link for row in item.targets)]
            yield from (PoseDriver(rig, uid) for uid in uids)
