"""Notice pose drivers that have stopped working, and mend all that can be mended."""

from typing import Any

from bpy.types import Object

from ...bridge.pose_driver import installer, rigify
from ...bridge.pose_driver.plan import array_prefix, make_plan
from ...core.errors import PosewrightError, listing
from ...properties.pose_driver import FORMAT_VERSION, drivers_of, referent
from . import links, regeneration, store
from .store import PoseDriver


def _lacks_outputs(rig: Object, item: Any) -> bool:
    roots = [referent(row, "root") for row in item.built]
    for root, row in zip(roots, item.built, strict=True):
        data = root and root.animation_data
        # One that is not found may only have been renamed.
        if root and not (data and data.drivers.find(row.path, index=row.index)):  # noqa: SIM102
            if len(installer.outputs_of(root, rig, item.uid)) < roots.count(root):
                return True
    return False


def lacking_drivers(rig: Object) -> set[str]:
    """Return the uids of the pose drivers that have lost a Blender driver, without solving them."""
    curves = rig.animation_data.drivers if rig.animation_data else ()
    have = {(curve.data_path, curve.array_index) for curve in curves}
    items = drivers_of(rig).drivers
    starts = tuple(array_prefix(item.uid) for item in items)
    lost = [
        key
        for key, values in rig.items()
        if key.startswith(starts) and any((f'["{key}"]', n) not in have for n in range(len(values)))
    ]
    return {
        item.uid
        for item, start in zip(items, starts, strict=True)
        if any(key.startswith(start) for key in lost) or _lacks_outputs(rig, item)
    }


def lacking_parts(driver: PoseDriver) -> set[str]:
    """Return the driver's uid if a driver or constraint of its plan is not on the rig."""
    rig, item = driver.rig, store.item_of(driver)
    if item.error or item.built_version < FORMAT_VERSION or not any(t.bones for t in item.targets):
        return set()
    try:
        plan = make_plan(rig, driver.uid, store.definition(driver), solo=item.solo)
    except PosewrightError:
        return set() if store.is_linked(rig) or item.mute else {driver.uid}
    bones, data = rig.pose.bones, rig.animation_data
    own = (place for place in plan.outputs if place not in plan.rests)
    is_whole = all(data and data.drivers.find(p.path, index=p.index) for p in own) and all(
        name in bones[bone].constraints
        for bone, names in plan.constraints.items()
        for name in names
    )
    return set() if is_whole else {driver.uid}


def mend(rig: Object) -> tuple[list[str], list[str]]:
    """Rebuild the rig's pose drivers, with helper bones that Rigify deleted, and follow links.

    Returns sentences on what was wrong and has been mended, and on what is still wrong.
    """
    store.editable(rig)
    done, drivers = [], store.list_drivers(rig)
    found, left = store.check_drivers(rig), []
    if drivers and rigify.is_generated(rig):
        if regeneration.was_emptied(rig):
            found = ["The rig had lost all that its pose drivers compiled."]
            bones = regeneration.rebuild(rig, regeneration.Before())
        else:
            bones = regeneration.restore_bones(rig)
        if bones:
            done.append(f"Made {listing(bones)} again, without any constraints of your own.")
    for driver in drivers:
        item = store.item_of(driver)
        if item.error:  # whose cause may be gone, though what is compiled is as it should be
            store.compile_edited(rig, item)
        left.append(problem := store.problem_of(driver, rebuild=True))
        item.error = problem and (item.error or problem)
        if moved := links.refresh(driver):
            done.append(f"Brought {listing(moved)} of '{item.name}' up to date with pose assets.")
        left += map(links.warning_of, item.targets)
    left = list(dict.fromkeys(filter(None, left)))
    return [*(each for each in found if each not in left), *done], left
