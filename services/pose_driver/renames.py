"""Find what the bones and outputs of a rig's stored pose drivers are called now."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from bpy.types import Object

from ...bridge.anim.data_paths import subscript
from ...bridge.pose_driver import installer, rig_state
from ...bridge.rig import armature
from ...properties import pose_driver as stored
from ...properties.pose_driver import drivers_of


def renamed_bones(rig: Object) -> dict[str, str]:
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


def built_by_root(item: Any) -> dict[Any, list[Any]]:
    """Group the stored rows of what was compiled by the datablock that each driver is on."""
    found: dict[Any, list[Any]] = {}
    for row in item.built:
        if root := stored.referent(row, "root"):
            found.setdefault(root, []).append(row)
    return found


def renamed_outputs(rig: Object, item: Any) -> dict[tuple[Any, str], str]:
    """Map the datablock and old path of each renamed output to its new path.

    Blender renames them in the compiled drivers, so those say what they are called now.
    """
    moved = {}
    for root, rows in built_by_root(item).items():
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


def key_name(mesh: Any, name: str, moved: Mapping[tuple[Any, str], str]) -> str:
    """Return what a mesh's shape key is called now, given `renamed_outputs`."""
    keys = getattr(mesh.data, "shape_keys", None)
    path = moved.get((keys, f"key_blocks{subscript(name)}.value"))
    return str(keys.path_resolve(path.removesuffix(".value")).name) if keys and path else name
