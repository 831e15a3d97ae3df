"""Keep a pose driver's definition and its compiled drivers in step."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Object

from ...bridge.anim import actions
from ...bridge.anim.data_paths import subscript
from ...bridge.pose_driver import baked, installer, rig_state
from ...bridge.pose_driver.plan import Place, Plan, make_plan
from ...bridge.rig import armature
from ...core.errors import PosewrightError
from ...core.pose_driver.model import Driver, Output
from ...properties import pose_driver as stored
from ...properties.pose_driver import FORMAT_VERSION, drivers_of


@dataclass(frozen=True)
class PoseDriver:
    """A handle to one pose driver of a rig. It stays valid when either is renamed."""

    rig: Object
    uid: str

    @property
    def name(self) -> str:
        return str(item_of(self).name)

    @property
    def targets(self) -> list[str]:
        """The names of its targets, in order."""
        return [target.name for target in item_of(self).targets]

    @property
    def warnings(self) -> list[str]:
        """Sentences about what may make it act in a way that the user does not expect."""
        item = item_of(self)
        solo = item.solo and f"Target '{item.solo}' of '{item.name}' is solo, so it never fades."
        return list(filter(None, [item.warning, solo, double_bake_warning(self)]))


def list_drivers(rig: Object) -> list[PoseDriver]:
    return [
        PoseDriver(rig, item.uid)
        for item in drivers_of(armature.require_armature(rig, "rig")).drivers
    ]


def item_of(driver: PoseDriver) -> Any:
    """Return the property group in which the rig stores this driver."""
    if not isinstance(driver, PoseDriver):
        raise PosewrightError(
            f"The driver is {driver!r}; give one from add_pose_driver or pose_drivers."
        )
    for item in drivers_of(driver.rig).drivers:
        if item.uid == driver.uid:
            return item
    raise PosewrightError(f"That pose driver is no longer on '{driver.rig.name}'. Pick another.")


def is_linked(rig: Object) -> bool:
    return bool(rig.library or rig.override_library)


def editable(rig: Object) -> Any:
    """Return the rig's stored drivers, or raise if they cannot be edited in this file."""
    armature.require_armature(rig, "rig")
    if is_linked(rig):
        raise PosewrightError(f"'{rig.name}' is linked. Edit its pose drivers in its own file.")
    return drivers_of(rig)


def definition(driver: PoseDriver) -> Driver:
    """Read a driver's stored definition, with the names that its bones and outputs have now."""
    item, rig = item_of(driver), driver.rig
    found = stored.read_driver(item, _renamed_bones(rig))
    if not (moved := _renamed_outputs(rig, item)):
        return found

    def now(output: Output) -> Output:
        if output.owner is None:
            return output
        if not output.is_shape_key:
            return replace(output, path=moved.get((output.owner, output.path), output.path))
        keys = getattr(output.owner.data, "shape_keys", None)
        path = moved.get((keys, f"key_blocks{subscript(output.path)}.value"))
        return (
            replace(output, path=keys.path_resolve(path.removesuffix(".value")).name)
            if keys and path
            else output
        )

    return replace(
        found, targets=[replace(t, outputs=list(map(now, t.outputs))) for t in found.targets]
    )


def _renamed_bones(rig: Object) -> dict[str, str]:
    """Map each renamed bone's old name to its new one, by its rest place or else its order."""
    group, now = drivers_of(rig), rig.data.bones.keys()
    before = json.loads(group.bone_names or "[]")
    if not (gone := {*before} - {*now}):
        return {}
    places = rig_state.rest_places(rig)
    new, found = {*now} - {*before}, armature.renamed_bones(rig, before)
    for old, place in zip(before, json.loads(group.bone_places or "[]"), strict=False):
        if old in gone:
            there = np.flatnonzero(np.abs(places - place).max(axis=1) < 1e-4)
            if len(names := [now[index] for index in there if now[index] in new]) == 1:
                found[old] = names[0]
    return found


def _built(item: Any) -> dict[Any, list[Any]]:
    """Group the stored rows of what was compiled by the datablock that each driver is on."""
    found: dict[Any, list[Any]] = {}
    for row in item.built:
        if root := stored.referent(row, "root"):
            found.setdefault(root, []).append(row)
    return found


def _renamed_outputs(rig: Object, item: Any) -> dict[tuple[Any, str], str]:
    """Map the datablock and old path of each renamed output to its new path.

    Blender renames them in the compiled drivers, so those say what they are called now.
    """
    moved = {}
    for root, rows in _built(item).items():
        drivers = root.animation_data.drivers if root.animation_data else None
        if lost := [
            each for each in rows if drivers and not drivers.find(each.path, index=each.index)
        ]:
            known = {each.path for each in rows}
            new = {
                p: s
                for p, s in installer.outputs_of(root, rig, item.uid).items()
                if p.path not in known
            }
            for each in lost:
                if place := next((p for p in new if new[p] == each.signature), None):
                    moved[root, each.path] = place.path
                    del new[place]
    return moved


def plan_for(
    rig: Object, uid: str, driver: Driver, solo: str = "", more: Sequence[Driver] = ()
) -> Plan:
    """Plan how a definition would compile, changing nothing, and raise if it would not.

    `more` are drivers that are about to be added too.
    """
    items = [item for item in editable(rig).drivers if item.uid != uid]
    if not driver.name.strip() or driver.name in [each.name for each in (*items, *more)]:
        raise PosewrightError(
            f"The pose driver name '{driver.name}' is empty or taken. Give another."
        )
    moves = driver.bone_changes() or any(o.owner == rig for t in driver.targets for o in t.outputs)
    others = [definition(PoseDriver(rig, item.uid)) for item in items if moves]
    plan = make_plan(rig, uid, driver, [*others, *more], solo)
    installer.check_free(plan)
    return plan


def commit(driver: PoseDriver, new: Driver, write: bool = True) -> None:
    """Check the new definition, and only then store and compile it."""
    rig, item = driver.rig, item_of(driver)
    plan_for(rig, driver.uid, new, item.solo)
    _store_renames(rig)
    if write:
        stored.write_driver(item, new)
    # Stored values have single precision, and what is compiled must be what a check would find.
    plan = make_plan(rig, driver.uid, definition(driver), [], item.solo)
    remove_compiled(driver)
    installer.install(plan)
    signatures = {
        p: s
        for root in {p.root for p in plan.rests}
        for p, s in installer.outputs_of(root, rig, item.uid).items()
    }
    for place, rest in plan.rests.items():
        row = item.built.add()
        stored.refer(row, "root", place.root)
        row.path, row.index, row.rest = place.path, place.index, rest
        row.signature = signatures[place]
    item.error, item.warning = "", " ".join(plan.warnings)
    if item.solo and item.solo not in driver.targets:
        item.solo = ""
        restore_pose(driver)
    drivers_of(rig).version = FORMAT_VERSION


def add(rig: Object, new: Driver) -> PoseDriver:
    """Store and compile a new driver, and make it the active one."""
    driver = PoseDriver(rig, uuid.uuid4().hex[:6])
    plan_for(rig, driver.uid, new)
    _store_renames(rig)
    group = drivers_of(rig)
    group.active_driver = len(group.drivers)
    group.drivers.add().uid = driver.uid
    commit(driver, new)
    return driver


def commit_muted(driver: PoseDriver, muted: Driver) -> None:
    """Commit a muted definition. A driver that does not compile is taken off the rig instead."""
    try:
        commit(driver, muted)
    except PosewrightError as error:
        _mute_broken(driver, muted, error)


def remove(driver: PoseDriver) -> None:
    """Take a driver off its rig, and delete its definition."""
    item_of(driver)
    group, index = editable(driver.rig), list_drivers(driver.rig).index(driver)
    remove_compiled(driver)
    restore_pose(driver)
    group.drivers.remove(index)
    group.active_driver = max(min(index, len(group.drivers) - 1), 0)
    if not group.drivers:
        driver.rig.property_unset("posewright_drivers")


def restore_pose(driver: PoseDriver) -> None:
    """Put back what a solo of the whole pose moved."""
    item = item_of(driver)
    rig_state.set_channels(driver.rig, stored.bones_from_json(item.before_solo))
    item.before_solo = ""


def remove_compiled(driver: PoseDriver) -> None:
    """Remove all that a driver compiled and put its outputs at rest. Its definition stays."""
    item = item_of(driver)
    moved = _renamed_outputs(driver.rig, item)
    rests = {
        Place(root, moved.get((root, row.path), row.path), row.index): row.rest
        for root, rows in _built(item).items()
        for row in rows
    }
    installer.uninstall(driver.rig, driver.uid, rests)
    item.built.clear()


def _store_renames(rig: Object) -> None:
    """Write renamed bones into every definition, and note the bones as they are now."""
    group = drivers_of(rig)
    if _renamed_bones(rig):
        for driver in list_drivers(rig):
            stored.write_driver(item_of(driver), definition(driver))
    group.bone_names = json.dumps(rig.data.bones.keys())
    group.bone_places = json.dumps(rig_state.rest_places(rig).round(5).tolist())


def compile_edited(rig: Object, item: Any) -> None:
    """Compile a driver after a user has edited one of its stored properties.

    A property's callback cannot raise, so an error is stored for the panel to show.
    """
    driver = PoseDriver(rig, item.uid)
    try:
        # Rewriting its lists would pull the edited property from under the user's mouse.
        commit(driver, definition(driver), write=bool(_renamed_outputs(rig, item)))
    except PosewrightError as error:
        item_of(driver).error = str(error)
        if item.mute and not is_linked(rig) and rig.mode != "EDIT":
            _mute_broken(driver, definition(driver), error)


def _mute_broken(driver: PoseDriver, muted: Driver, error: PosewrightError) -> None:
    """Mute a driver that does not compile. Taking it off the rig needs no plan."""
    editable(driver.rig)
    item = item_of(driver)
    if not item.mute or _renamed_outputs(driver.rig, item):
        stored.write_driver(item, muted)
    remove_compiled(driver)
    item.error = str(error)


def bakes(rig: Object) -> dict[Any, Any]:
    """Find the datablocks that play a bake of the rig's pose drivers, each with the bake's mark."""
    items = drivers_of(rig).drivers
    roots: set[Any] = {rig}
    for output in (o for item in items for target in item.targets for o in target.outputs):
        keys = output.mesh and getattr(output.mesh.data, "shape_keys", None)
        roots.add(keys if output.is_shape_key else stored.referent(output, "owner"))
    animated = (root for root in roots if getattr(root, "animation_data", None))
    notes = {root: baked.mark_of(actions.assigned(root)[0]) for root in animated}
    return {r: n for r, n in notes.items() if n and any(i.uid in n["uids"] for i in items)}


def double_bake_warning(driver: PoseDriver) -> str:
    """Return a warning if a live driver is also baked into the rig's action, or else "".

    A driver replaces a shape key's keys, but it adds to a bone's, which then moves twice.
    """
    item, action = item_of(driver), actions.assigned(driver.rig)[0]
    if item.mute or item.uid not in baked.uids_in(action) or not any(t.bones for t in item.targets):
        return ""
    return (
        f"'{item.name}' is also baked into '{action.name}', so its bones move twice. "
        "Mute it, or use Remove Bake."
    )


def problem_of(driver: PoseDriver, rebuild: bool = False) -> str:
    """Say how what is compiled differs from the definition, or "". `rebuild` mends it if it can."""
    try:
        now = definition(driver)
        faults = installer.faults(plan_for(driver.rig, driver.uid, now, item_of(driver).solo))
        # The sidebar shows the stored names, which are the old ones until the next commit.
        if rebuild and (faults or now != stored.read_driver(item_of(driver), {})):
            commit(driver, now)
        elif faults:
            return f"Pose driver '{now.name}': {', and '.join(faults)}."
    except PosewrightError as error:
        return str(error)
    return ""


def check_drivers(rig: Object, rebuild: bool = False) -> list[str]:
    """List the problems of the rig's drivers, or with `rebuild` those that cannot be mended."""
    drivers = list_drivers(rig)
    if is_linked(rig) and not rebuild:
        return []  # it is checked in its own file
    return list(dict.fromkeys(filter(None, [problem_of(each, rebuild) for each in drivers])))
