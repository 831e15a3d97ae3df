"""Read and write pose drivers as JSON. Angles are radians."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

from ..errors import PosewrightError
from ..formats.json_input import items, load_document, numbers, table, text
from ..limits import MOST_TARGETS
from ..settings import specs
from .model import Driver, Output, Target, Transform, triple
from .settings import DriverSettings, TargetSettings

FORMAT, VERSION = "posewright-drivers", 2
# The settings that version 1 lacks. A file that uses nothing newer is written as version 1.
_SINCE_2 = ("automatic_seam", "twist_seam", "hold", "zero_at_rest")
_NOT_IN_FILES = {"settings", "link", "link_action", "weight_bones"}


def dumps(drivers: Sequence[Driver], owner: Callable[[Output], dict[str, str]]) -> str:
    """Write drivers as JSON. `owner` gives the keys that name an output's mesh or datablock."""

    def output(each: Output) -> dict[str, Any]:
        place = (
            {"shape_key": each.path}
            if each.is_shape_key
            else {"path": each.path, "index": each.index}
        )
        borrowed = {"borrowed": True} if each.borrowed else {}
        return {**owner(each), **place, "value": each.value, "rest": each.rest, **borrowed}

    rows = [
        {
            "name": driver.name,
            "sources": list(driver.sources),
            "eval_bone": driver.eval_bone,
            **{k: v for k, v in asdict(driver.settings).items() if k not in _SINCE_2},
            **_newer_keys(driver),
            "median": plain(driver.median),
            "listed": list(driver.listed),
            "targets": [
                {
                    "name": target.name,
                    "sources": list(map(plain, target.sources)),
                    **asdict(target.settings),
                    "curve": list(target.curve),
                    "outputs": list(map(output, target.outputs)),
                    "bones": plain_bones(target.bones),
                    "controls": plain_bones(target.controls),
                    **({"factors": list(target.factors)} if target.factors else {}),
                }
                for target in driver.targets
            ],
        }
        for driver in drivers
    ]
    version = VERSION if any(map(_needs_version_2, drivers)) else 1
    document = {"format": FORMAT, "version": version, "drivers": rows}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _newer_keys(driver: Driver) -> dict[str, Any]:
    values, usual = asdict(driver.settings), asdict(DriverSettings())
    found = {key: values[key] for key in _SINCE_2 if abs(values[key] - usual[key]) > 1e-6}
    return found | ({"parents": [each.name for each in driver.parents]} if driver.parents else {})


def _needs_version_2(driver: Driver) -> bool:
    borrows = any(each.borrowed for target in driver.targets for each in target.outputs)
    return borrows or driver.settings.solver == "DIRECTIONAL" or bool(_newer_keys(driver))


def plain(values: Transform) -> dict[str, Any]:
    """Return the parts of a transform that are not at rest, as plain data."""
    return {k: v for k, v in asdict(values).items() if v != getattr(Transform(), k)}


def plain_bones(bones: Mapping[str, Transform]) -> dict[str, Any]:
    return {name: plain(values) for name, values in bones.items()}


def read_bones(value: Any, where: str) -> dict[str, Transform]:
    return {
        name: _transform(each, f"{where} '{name}'") for name, each in table(value, where).items()
    }


def loads(source: str, find: Callable[[dict[str, Any]], Any]) -> list[Driver]:
    """Read drivers from JSON. `find` looks up the owner that an output's row names.

    A combination's parents have only their names.
    """
    rows = items(load_document(source, FORMAT, VERSION, ["drivers"]).get("drivers"), "'drivers'")
    return [_driver(row, number, find) for number, row in enumerate(rows, 1)]


def _keys(kind: type, settings: type) -> set[str]:
    return {each.name for each in fields(kind)} - _NOT_IN_FILES | specs(settings).keys()


def _settings(kind: type, row: dict[str, Any], where: str) -> Any:
    try:
        return kind(**{name: row[name] for name in specs(kind) if name in row})
    except PosewrightError as error:
        raise PosewrightError(f"{where}: {error}") from None


def _driver(row: Any, number: int, find: Callable[[dict[str, Any]], Any]) -> Driver:
    row = table(row, f"driver {number}", _keys(Driver, DriverSettings))
    where = f"driver '{text(row.get('name'), f'the name of driver {number}')}'"
    sources, listed, parents = (
        [
            text(each, f"each of '{key}' in {where}")
            for each in items(row.get(key, []), f"'{key}' in {where}")
        ]
        for key in ("sources", "listed", "parents")
    )
    targets = items(row.get("targets", []), f"'targets' in {where}")
    if len(targets) > MOST_TARGETS:
        raise PosewrightError(f"{where} has more than {MOST_TARGETS} targets. Split it.")
    return Driver(
        name=row["name"],
        sources=sources,
        settings=_settings(DriverSettings, row, where),
        eval_bone=text(row.get("eval_bone", ""), f"'eval_bone' in {where}"),
        median=_transform(row.get("median", {}), f"'median' in {where}"),
        listed=listed,
        targets=[_target(each, where, find) for each in targets],
        parents=tuple(Driver(name, ()) for name in parents),
    )


def _target(row: Any, driver: str, find: Callable[[dict[str, Any]], Any]) -> Target:
    row = table(row, f"a target of {driver}", _keys(Target, TargetSettings))
    where = f"target '{text(row.get('name'), f'the name of a target of {driver}')}' of {driver}"
    sources, outputs, curve, factors = (
        items(row.get(k, []), f"'{k}' in {where}")
        for k in ("sources", "outputs", "curve", "factors")
    )
    return Target(
        name=row["name"],
        sources=[_transform(each, f"a source of {where}") for each in sources],
        outputs=[_output(each, f"an output of {where}", find) for each in outputs],
        bones=read_bones(row.get("bones", {}), f"in {where}, 'bones'"),
        settings=_settings(TargetSettings, row, where),
        curve=read_curve(curve, where),
        controls=read_bones(row.get("controls", {}), f"in {where}, 'controls'"),
        factors=tuple(text(each, f"each of 'factors' in {where}") for each in factors),
    )


def read_curve(points: Sequence[Any], where: str) -> list[tuple[float, float]]:
    """Check the points of a target's curve. `where` names the target in a message."""
    found = [numbers(each, f"Each point on the curve of {where}", 2) for each in points]
    if not all(0 <= value <= 1 for point in found for value in point):
        raise PosewrightError(f"The curve of {where} must stay between 0 and 1.")
    return [(x, y) for x, y in found]


def _output(row: Any, where: str, find: Callable[[dict[str, Any]], Any]) -> Output:
    keys = {"type", "owner", "shape_key", "path", "index", "value", "rest", "borrowed"}
    row = table(row, where, keys)
    if not isinstance(borrowed := row.get("borrowed", False), bool):
        raise PosewrightError(f"the 'borrowed' of {where} must be true or false.")
    path = text(row.get("shape_key", row.get("path")), f"the 'shape_key' or 'path' of {where}")
    for key in row.keys() & {"type", "owner"}:
        text(row[key], f"the '{key}' of {where}")
    index, value, rest = (
        numbers([row.get(key, usual)], f"the '{key}' of {where}", 1)[0]
        for key, usual in (("index", 0), ("value", 1), ("rest", 0))
    )
    return Output(find(row), path, "shape_key" in row, int(index), value, rest, borrowed)


def _transform(row: Any, where: str) -> Transform:
    row = table(row, where, [each.name for each in fields(Transform)])
    return Transform(**{k: triple(numbers(v, f"the '{k}' of {where}", 3)) for k, v in row.items()})
