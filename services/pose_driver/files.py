"""Pose drivers to and from JSON files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ...bridge.pose_driver import rig_joints
from ...bridge.pose_driver.plan import Place
from ...bridge.rig import skinning
from ...bridge.system import disk
from ...core.errors import PosewrightError, listing
from ...core.formats import json_input
from ...core.limits import MOST_JSON_BYTES
from ...core.pose_driver import connect_format, file_format
from ...core.pose_driver.model import Driver, Output
from . import connect, store
from .store import PoseDriver

FORMATS = ("POSEWRIGHT", "POSE_DRIVER_CONNECT")


def export_drivers(
    rig: Object,
    file: Path,
    drivers: Sequence[PoseDriver] | None = None,
    kind: str = FORMATS[0],
    original: Path | None = None,
) -> list[str]:
    """Write these drivers, or all of the rig's, in one of the `FORMATS`, and return warnings.

    A combination brings the drivers that it combines.
    """
    if kind not in FORMATS:
        raise PosewrightError(f"There is no format {kind!r}. Use one of {listing(FORMATS)}.")
    chosen = [store.definition(each) for each in drivers or store.list_drivers(rig)]
    found = list({each.name: each for one in chosen for each in (*one.parents, one)}.values())
    if not found:
        raise PosewrightError(f"'{rig.name}' has no pose drivers to export. Add one first.")
    for output in (o for each in found for t in each.targets for o in t.outputs if o.owner is None):
        raise PosewrightError(f"What had '{output.path}' is gone. Remove that output first.")

    def owner(output: Output) -> dict[str, str]:
        if output.owner == rig:
            return {}
        return {"owner": output.owner.name} | (
            {} if output.is_shape_key else {"type": output.owner.id_type}
        )

    if file.suffix.lower() != ".json":
        raise PosewrightError(f"Pose drivers are written as JSON. End '{file}' with .json.")
    warnings: list[str] = []
    if kind == "POSEWRIGHT":
        text = file_format.dumps(found, owner)
    else:
        text = connect.write_drivers(rig, found, original, warnings)
    with disk.replacing(file) as temporary:
        temporary.write_text(text, encoding="utf-8")
    return warnings


def import_drivers(
    rig: Object, file: Path, original: Path | None = None
) -> tuple[list[PoseDriver], list[str]]:
    """Add the drivers of a file in either format, in place of any of the same name.

    All are added, or none. Returns them, and warnings about what was changed on the way.
    """
    disk.require_file(file)
    store.editable(rig)
    existing = {each.name: each for each in store.list_drivers(rig)}
    had = {name: store.definition(each) for name, each in existing.items()}
    joints, warnings = None, list[str]()
    try:
        content = disk.read_text(file, MOST_JSON_BYTES)
        if connect_format.is_connect(document := json_input.parse(content)):
            drivers, joints = connect.read_drivers(rig, document, original, warnings)
        else:
            drivers = file_format.loads(content, lambda row: _find(rig, row))
        after = had | {each.name: each for each in drivers}
        ordered = [_with_parents(d, after) for d in sorted(drivers, key=lambda d: bool(d.parents))]
        _check(rig, ordered, existing)
        kept = (each for name, each in had.items() if each.parents and after[name] is each)
        for combination in kept:
            _check_kept(rig, existing[combination.name], _with_parents(combination, after), ordered)
    except PosewrightError as error:
        raise PosewrightError(f"Driver file '{file}': {error}") from None
    for name, old in had.items():
        if old.parents and after[name] is not old:
            # It must let go of the targets that its parents are about to lose.
            store.commit(existing[name], _surviving(old, after))
    for driver in ordered:
        if driver.name in existing:
            store.commit(existing[driver.name], driver)
        else:
            existing[driver.name] = store.add(rig, driver)
    if joints:
        rig_joints.remember(rig, joints)
    return [existing[driver.name] for driver in drivers], warnings


def _with_parents(driver: Driver, known: Mapping[str, Driver]) -> Driver:
    """Give a combination the definitions of the parents that it names."""
    if lost := [each.name for each in driver.parents if each.name not in known]:
        raise PosewrightError(
            f"the combination '{driver.name}' needs {listing(lost)}, which neither the file nor "
            "the rig has. Import that first."
        )
    return replace(driver, parents=[known[each.name] for each in driver.parents])


def _surviving(combination: Driver, after: Mapping[str, Driver]) -> Driver:
    """Return a combination with only those targets whose factors will still be there."""
    names = [{target.name for target in after[each.name].targets} for each in combination.parents]
    kept = [t for t in combination.targets if all(map(set.__contains__, names, t.factors))]
    return replace(combination, targets=kept)


def _check(rig: Object, drivers: Sequence[Driver], existing: Mapping[str, PoseDriver]) -> None:
    """Raise unless all the drivers can be added, in this order."""
    taken: set[Place] = set()
    for number, driver in enumerate(drivers):
        uid = existing[driver.name].uid if driver.name in existing else "new"
        places = store.plan_for(rig, uid, driver, more=drivers[:number]).rests.keys()
        for place in places & taken:
            raise PosewrightError(f"two drivers drive '{place.path}'. Take it out of one.")
        taken |= places
        if driver.parents and driver.name in existing:
            for each in store.combinations_of(existing[driver.name]):
                raise PosewrightError(
                    f"its '{driver.name}' is a combination, but the rig's is part of "
                    f"'{each.name}'. Remove that first."
                )


def _check_kept(
    rig: Object, handle: PoseDriver, combination: Driver, new: Sequence[Driver]
) -> None:
    """Raise if a combination that stays would not work with its parents as they will be."""
    if {each.name for each in new}.isdisjoint(each.name for each in combination.parents):
        return
    kept = _surviving(combination, {each.name: each for each in combination.parents}).targets
    if lost := [each.name for each in combination.targets if each not in kept]:
        raise PosewrightError(
            f"its drivers lack a target that {listing(lost)} combines. Remove that from "
            f"'{combination.name}' first."
        )
    store.plan_for(rig, handle.uid, combination, more=new)


def replacement_warnings(had: Sequence[str], imported: Sequence[PoseDriver]) -> list[str]:
    """Say which of the drivers that a rig `had`, by name, an import has replaced."""
    names = [each.name for each in imported if each.name in had]
    return [f"The file's pose drivers have replaced {listing(names)}."] if names else []


def _find(rig: Object, row: dict[str, Any]) -> Any:
    """Return the datablock that an output in a driver file drives."""
    name = row.get("owner")
    found: Any
    if "shape_key" in row:
        # On another character the mesh has another name, so any with the key will do.
        own = skinning.meshes_of(rig)
        keyed = [
            m for m in own if m.data.shape_keys and row["shape_key"] in m.data.shape_keys.key_blocks
        ]
        found = next((m for m in keyed if m.name == name), None) or next(iter(keyed), None)
        found = found or bpy.data.objects.get(name or "") or next(iter(own), None)
    elif name is None:
        found = rig
    else:
        everything = bpy.data.user_map()
        found = next(
            (i for i in everything if (i.name, i.id_type) == (name, row.get("type", "OBJECT"))),
            None,
        )
    if found is None:
        raise PosewrightError(
            f"this file has no '{name or row.get('shape_key')}' to drive. Add or rename it."
        )
    return found
