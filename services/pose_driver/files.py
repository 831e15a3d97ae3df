"""Pose drivers to and from JSON files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ...bridge.pose_driver.plan import Place
from ...bridge.rig import skinning
from ...bridge.system import disk
from ...core.errors import PosewrightError, listing
from ...core.limits import MOST_JSON_BYTES
from ...core.pose_driver import file_format
from ...core.pose_driver.model import Output
from . import store
from .store import PoseDriver


def export_drivers(rig: Object, file: Path, drivers: Sequence[PoseDriver] | None = None) -> None:
    """Write these drivers, or all of the rig's, as JSON."""
    found = [store.definition(each) for each in drivers or store.list_drivers(rig)]
    if not found:
        raise PosewrightError(f"'{rig.name}' has no pose drivers to export. Add one first.")

    def owner(output: Output) -> dict[str, str]:
        if output.owner is None:
            raise PosewrightError(f"What had '{output.path}' is gone. Remove that output first.")
        if output.owner == rig:
            return {}
        return {"owner": output.owner.name} | (
            {} if output.is_shape_key else {"type": output.owner.id_type}
        )

    if file.suffix.lower() != ".json":
        raise PosewrightError(f"Pose drivers are written as JSON. End '{file}' with .json.")
    text = file_format.dumps(found, owner)
    with disk.replacing(file) as temporary:
        temporary.write_text(text, encoding="utf-8")


def import_drivers(rig: Object, file: Path) -> list[PoseDriver]:
    """Add the file's drivers, in place of any of the same name. All are added, or none."""
    disk.require_file(file)
    existing = {each.name: each for each in store.list_drivers(rig)}
    try:
        content = disk.read_text(file, MOST_JSON_BYTES)
        drivers = file_format.loads(content, lambda row: _find(rig, row))
        taken: set[Place] = set()
        for number, driver in enumerate(drivers):
            uid = existing[driver.name].uid if driver.name in existing else "new"
            places = store.plan_for(rig, uid, driver, more=drivers[:number]).rests.keys()
            for place in places & taken:
                raise PosewrightError(f"two drivers drive '{place.path}'. Take it out of one.")
            taken |= places
    except PosewrightError as error:
        raise PosewrightError(f"Driver file '{file}': {error}") from None
    for driver in drivers:
        if driver.name in existing:
            store.commit(existing[driver.name], driver)
        else:
            existing[driver.name] = store.add(rig, driver)
    return [existing[driver.name] for driver in drivers]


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
