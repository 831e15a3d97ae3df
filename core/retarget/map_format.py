"""Bone maps as JSON text. Offsets are degrees there."""

import json
import math
from dataclasses import asdict, replace
from typing import Any

from ..errors import PosewrightError
from ..formats.json_input import load_document, table
from ..rig.body.model import PARTS
from ..settings import ChainSettings, specs
from .chains import BoneMap, Chain, default_settings

FORMAT = "posewright-map"
VERSION = 1


def dumps(bone_map: BoneMap) -> str:
    data: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    if bone_map.chains is not None:
        data["chains"] = [
            {"name": c.name, "source": c.source, "target": c.target, **asdict(c.settings)}
            for c in bone_map.chains
        ]
    data["offsets"] = {
        bone: [round(math.degrees(angle), 4) for angle in angles]
        for bone, angles in bone_map.offsets.items()
    }
    if bone_map.controls:
        data["controls"] = dict(bone_map.controls)
    if bone_map.pins:
        data["pins"] = dict(bone_map.pins)
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def loads(text: str) -> BoneMap:
    """Read a bone map from its JSON text."""
    data = load_document(text, FORMAT, VERSION, ["chains", "offsets", "controls", "pins"])
    chains, offsets = data.get("chains"), data.get("offsets", {})
    if not isinstance(chains, list | None) or not isinstance(offsets, dict):
        raise PosewrightError('"chains" must be a list, and "offsets" an object keyed by bone.')
    return BoneMap(
        None if chains is None else [_chain(entry, n) for n, entry in enumerate(chains, 1)],
        {bone: _offset(bone, angles) for bone, angles in offsets.items()},
        _bones(data, "controls", 'a control for each bone: {"hand.L": "grip.L"}'),
        _bones(data, "pins", 'the bone that each follows: {"sword": "hand.R"}'),
    )


def _bones(data: dict[str, Any], key: str, wanted: str) -> dict[str, str]:
    entry = data.get(key, {})
    if not isinstance(entry, dict) or not all(isinstance(name, str) for name in entry.values()):
        raise PosewrightError(f'"{key}" must give {wanted}.')
    return entry


def _chain(entry: Any, number: int) -> Chain:
    if not isinstance(entry, dict) or not isinstance(name := entry.get("name"), str):
        raise PosewrightError(f'chain {number} needs a "name", a "source" and a "target".')
    name = next((part for part in PARTS if part.lower() == name.strip().lower()), name)
    options = specs(ChainSettings)
    table(entry, f"chain '{name}'", ["name", "source", "target", *options])
    try:
        settings = replace(default_settings(name), **{k: entry[k] for k in options if k in entry})
        return Chain(name, _ends(entry, "source"), _ends(entry, "target"), settings)
    except PosewrightError as error:
        raise PosewrightError(f"in chain '{name}', {error}") from None


def _ends(entry: dict[str, Any], side: str) -> tuple[str, str]:
    match entry.get(side):
        case str(bone) | [str(bone)]:
            return bone, bone
        case [str(first), str(last)]:
            return first, last
    raise PosewrightError(f'"{side}" must be a bone name, or a list of the first and last bone.')


def _offset(bone: str, angles: Any) -> tuple[float, float, float]:
    three = isinstance(angles, list) and len(angles) == 3
    if not three or not all(type(a) in (int, float) and abs(a) <= 360 for a in angles):
        raise PosewrightError(f"the offset of '{bone}' must be three angles from -360 to 360.")
    return math.radians(angles[0]), math.radians(angles[1]), math.radians(angles[2])
