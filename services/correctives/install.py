"""Put generated shapes and their pose drivers on a character, in place of the earlier ones."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from bpy.types import Object

from ...bridge.correctives.skin_gauge import better_modifiers, switch
from ...bridge.pose_driver import shapes
from ...core.errors import listing
from ...core.math.vec import Array
from ...core.pose_driver.model import Driver, Output
from ...properties.correctives import generated_of
from ...properties.updates import suppress_updates
from ..pose_driver import store
from ..pose_driver.store import PoseDriver
from . import earlier

_LONGEST_NAME = 58  # bytes, which leaves room for a number in the 63 of a shape key's name


@dataclass(frozen=True, eq=False)
class Shape:
    """A generated shape. Its driver has no outputs yet, and the last target is the shape's own."""

    driver: Driver
    values: Sequence[float]  # at each target
    offsets: Mapping[Object, Array]  # (vertices, 3) for each mesh that needs it


def _free_name(wanted: str, taken: Sequence[str]) -> str:
    short = wanted.encode()[-_LONGEST_NAME:].decode(errors="ignore")
    numbered = (f"{short} {number}" for number in range(2, len(taken) + 2))
    return next(each for each in (short, *numbered) if each not in taken)


def _add(rig: Object, shape: Shape, undo: ExitStack) -> PoseDriver:
    keyed = [mesh.data.shape_keys for mesh in shape.offsets if mesh.data.shape_keys]
    taken = [key.name for keys in keyed for key in keys.key_blocks]
    name = _free_name(shape.driver.name, taken + [each.name for each in store.list_drivers(rig)])
    for mesh, offsets in shape.offsets.items():
        if mesh.data.shape_keys is None:
            undo.callback(shapes.clear_keys, mesh)
        undo.callback(mesh.shape_key_remove, shapes.add_key(mesh, name))
        shapes.add_offsets(mesh, name, offsets)
    own = shape.driver.targets[-1]
    targets = [
        replace(
            target,
            outputs=[
                Output(mesh, name, value=value, borrowed=target is not own)
                for mesh in (shape.offsets if value else ())
            ],
        )
        for target, value in zip(shape.driver.targets, shape.values, strict=True)
    ]
    targets.sort(key=lambda target: bool(target.outputs))  # rest comes first
    driver = store.add(rig, replace(shape.driver, name=name, targets=targets))
    undo.callback(store.remove, driver)
    store.make_active(driver, own.name)
    return driver


def _rename(item: object, name: str) -> None:
    with suppress_updates():
        item.name = name  # type: ignore[attr-defined]


def install(rig: Object, new: Sequence[Shape], old: Sequence[PoseDriver]) -> list[PoseDriver]:
    """Add shapes, and then remove the `old` drivers with their keys. A failure changes nothing."""
    owned = [key for each in old for key in earlier.keys_of(store.definition(each))]
    old_keys = [(mesh, mesh.data.shape_keys.key_blocks[name]) for mesh, name in owned]
    active = {mesh: mesh.active_shape_key.name for mesh, _ in owned if mesh.active_shape_key}
    with ExitStack() as undo:
        for driver in old:  # which frees their names
            undo.callback(
                lambda each, name: _rename(store.item_of(each), name), driver, driver.name
            )
            _rename(store.item_of(driver), uuid.uuid4().hex)
        for _, key in old_keys:
            undo.callback(setattr, key, "name", key.name)
            key.name = uuid.uuid4().hex
        made = [_add(rig, shape, undo) for shape in new]
        undo.pop_all()
    for driver in old:
        store.remove(driver)
    for mesh, key in old_keys:
        mesh.shape_key_remove(key)
    for mesh, name in active.items():
        mesh.active_shape_key_index = max(mesh.data.shape_keys.key_blocks.find(name), 0)
    earlier.remember(rig, made)
    return made


def make_linear(mesh: Object) -> list[str]:
    """Switch off what the shapes stand in for, which would be applied twice, and say so."""
    if not (better := better_modifiers(mesh)):
        return []
    rows = generated_of(mesh).switched_off
    rows.clear()
    for modifier in better:
        switch(modifier, False)
        rows.add().name = modifier.name
    names = ["Preserve Volume" if each.type == "ARMATURE" else each.name for each in better]
    return [
        f"On '{mesh.name}', {listing(dict.fromkeys(names))} is now off, as the shapes are made "
        "for linear skinning."
    ]
