"""Check a caller's keyword arguments, and apply them to the definition of a driver or a target."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import ID

from ...bridge.poses.values import Property
from ...core.errors import PosewrightError, suggestion
from ...core.formats import json_input
from ...core.pose_driver.file_format import read_curve
from ...core.pose_driver.model import Driver, Output, Target, Transform, triple
from ...core.settings import specs


def changed_driver(driver: Driver, name: str | None = None, **changes: Any) -> Driver:
    """Return a definition with the keyword arguments of `api.edit_pose_driver` applied."""
    if "radius" in changes:
        changes.setdefault("automatic_radius", changes["radius"] is None)
        changes["radius"] = (
            driver.settings.radius if changes["radius"] is None else changes["radius"]
        )
    if "eval_bone" in changes:
        driver = replace(
            driver, eval_bone=json_input.text(changes.pop("eval_bone") or "", "'eval_bone'")
        )
        changes.setdefault("space", "EVAL" if driver.eval_bone else "REFERENCE")
    if "only_bones" in changes:
        changes.setdefault("only_listed", changes["only_bones"] is not None)
        driver = replace(driver, listed=bone_names(changes.pop("only_bones") or (), "only_bones"))
    if "median" in changes:
        values = _triple(changes.pop("median"), "median")
        driver = replace(driver, median=Transform(values, values))
    name = driver.name if name is None else json_input.text(name, "'name'")
    return replace(driver, name=name, settings=_changed_settings(driver.settings, changes))


def changed_target(target: Target, name: str | None = None, **changes: Any) -> Target:
    """Return a target with the keyword arguments of `api.edit_pose_target` applied."""
    outputs = list(target.outputs)
    if "shape_keys" in changes:
        keys = [
            Output(mesh, key) for mesh, key in _rows(changes.pop("shape_keys"), "shape_keys", 2)
        ]
        outputs = keys + [each for each in outputs if not each.is_shape_key]
    if "properties" in changes:
        others = [
            property_output(*row) for row in _rows(changes.pop("properties"), "properties", 3)
        ]
        outputs = [each for each in outputs if each.is_shape_key] + others
    if "values" in changes:
        values = [_triple(each, "values") for each in changes.pop("values")]
        target = replace(target, sources=[Transform(each, each) for each in values], controls={})
    if "curve" in changes:
        target = replace(target, curve=read_curve(changes.pop("curve") or (), f"'{target.name}'"))
    name = target.name if name is None else json_input.text(name, "'name'")
    return replace(
        target, name=name, outputs=outputs, settings=_changed_settings(target.settings, changes)
    )


def with_target(driver: Driver, name: str, new: Target | None) -> Driver:
    """Return a definition with `new` in the place of the named target, or with None without it."""
    targets, index = list(driver.targets), driver.index(name)
    targets[index : index + 1] = [new] if new else []
    return replace(driver, targets=targets)


def property_output(owner: ID, path: str, value: float) -> Output:
    """Make an output that drives a property from its default to `value`."""
    head, bracket, index = path.rpartition("[")
    path, number = (head, int(index[:-1])) if bracket and index[:-1].isdigit() else (path, 0)
    if owner.is_embedded_data:
        raise PosewrightError(
            f"'{path}' is inside a node tree. Drive a custom property that it follows."
        )
    found = Property.find(owner, path)
    rest = (
        np.nan_to_num(found.described()[0])[number] if found and number < len(found.get()) else 0.0
    )
    return Output(
        owner,
        path,
        False,
        number,
        json_input.numbers([value], "A property's value", 1)[0],
        float(rest),
    )


def bone_names(names: Any, what: str) -> list[str]:
    """Check that the argument called `what` is a name or a list of names, and return a list."""
    names = [names] if isinstance(names, str) else names
    if not (isinstance(names, list | tuple) and all(isinstance(each, str) for each in names)):
        raise PosewrightError(f"'{what}' is {names!r}; give a list of bone names.")
    return list(names)


def _changed_settings(settings: Any, changes: Mapping[str, Any]) -> Any:
    for name in changes.keys() - specs(settings).keys():
        raise PosewrightError(f"There is no setting '{name}'.{suggestion(name, specs(settings))}")
    return replace(settings, **changes)


def _triple(values: Any, what: str) -> Any:
    listed = [float(each) for each in values] if np.shape(values) == (3,) else values
    return triple(json_input.numbers(listed, f"Each of '{what}'", 3))


def _rows(rows: Any, what: str, size: int) -> list[Any]:
    """Check that each row has `size` items, and starts with a datablock and a string."""

    def fits(row: Any) -> bool:
        return (
            isinstance(row, tuple | list)
            and len(row) == size
            and isinstance(row[0], ID)
            and isinstance(row[1], str)
        )

    if not (isinstance(rows, list | tuple) and all(map(fits, rows))):
        example = "(mesh_object, 'Key')" if size == 2 else "(datablock, 'data.path', value)"
        raise PosewrightError(f"'{what}' is {rows!r}; give each as {example}.")
    return list(rows)
