"""Inspect a glTF file before Blender's importer is given it."""

import json
import struct
from collections import Counter
from contextlib import suppress
from typing import Any, BinaryIO

from .. import limits
from ..errors import PosewrightError

EXTRAS = "posewright"  # the key in an animation's extras for its frame rate and events
_WIDTHS = {"VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError)
NOT_GLTF = "it is not laid out as glTF is. Export it again."
_USUAL_RATE = 30.0
_RATE_RANGE = (20, 1000)  # frames a second; keys at any other spacing are not samples
_NTSC_RATES = (23.98, 29.97, 59.94)
_NODES_ABOVE_BONES = 8  # the armature and its parents are nodes too, and are not counted as depth


def read_json(file: BinaryIO, size: int) -> tuple[bytes, bool]:
    """Return the JSON part of a .gltf or .glb of `size` bytes, and whether the file is a .glb."""
    start = file.read(20)
    binary = start.startswith(b"glTF")
    if binary:
        _, version, stated, length = struct.unpack_from("<4s3I", start.ljust(20, b"\xff"))
        if version == 1:
            raise PosewrightError("it is glTF 1. Export it as glTF 2.")
        if max(stated, 20 + length) > size:
            raise PosewrightError(f"it is cut off after {size:,} bytes. Export or copy it again.")
    return file.read(length) if binary else start + file.read(), binary


def with_json(glb: bytes, text: bytes) -> bytes:
    """Return a .glb with its JSON part replaced."""
    rest = glb[20 + struct.unpack_from("<I", glb, 12)[0] : struct.unpack_from("<I", glb, 8)[0]]
    text += b" " * (-len(text) % 4)
    head = struct.pack("<4s3I4s", b"glTF", 2, 20 + len(text) + len(rest), len(text), b"JSON")
    return head + text + rest


def parse_document(text: str) -> dict[str, Any]:
    """Parse the JSON part, or say that it is not that of a glTF file."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise PosewrightError(
            f"line {error.lineno} is not valid JSON ({error.msg}). Export or copy it again."
        ) from None
    except (RecursionError, ValueError):
        document = None
    if not isinstance(document, dict):
        raise PosewrightError("it is not a glTF file. Export it again.")
    return document


def check_limits(document: dict[str, Any]) -> None:
    """Refuse a document that is too large or too deep.

    An accessor needs no data behind it, so a tiny file can ask for any amount of memory.
    """
    try:
        _check_accessors(document.get("accessors") or [])
        _check_nodes(document.get("nodes") or [])
        skins = document.get("skins") or ()
        bones = max((len(skin["joints"]) for skin in skins), default=0)
        limits.check_frames("it", max((t["count"] for t in _times(document)), default=0), bones)
    except MISSHAPEN:
        raise PosewrightError(NOT_GLTF) from None


def buffer_files(document: dict[str, Any]) -> list[str]:
    """Return the URIs of the data that is kept in other files."""
    with suppress(*MISSHAPEN):
        uris = [buffer.get("uri") for buffer in document["buffers"]]
        return [uri for uri in uris if uri and not uri.startswith("data:")]
    return []


def frame_rate(document: dict[str, Any]) -> float:
    """Return the rate that the animations state or were sampled at, or 30 if they show none."""
    with suppress(*MISSHAPEN):
        if 0 < (stated := float(document["animations"][0]["extras"][EXTRAS]["fps"])) < 1e4:
            return stated
    rates: Counter[float] = Counter()
    for times in _times(document):
        with suppress(*MISSHAPEN):
            if times["count"] > 2:
                rates[round((times["count"] - 1) / (times["max"][0] - times["min"][0]), 2)] += 1
    lowest, highest = _RATE_RANGE
    steady = [r for r in rates if lowest <= r <= highest and (r % 1 == 0 or r in _NTSC_RATES)]
    return float(max(steady, key=lambda rate: (rates[rate], rate), default=_USUAL_RATE))


def _times(document: dict[str, Any]) -> list[Any]:
    inputs = {s["input"] for a in document.get("animations") or () for s in a["samplers"]}
    return [document["accessors"][index] for index in inputs]


def _check_accessors(accessors: list[Any]) -> None:
    total = 0
    for number, accessor in enumerate(accessors):
        counts = accessor["count"], (accessor.get("sparse") or {}).get("count", 0)
        if not all(0 <= count <= limits.MOST_GLTF_ELEMENTS for count in counts):
            raise PosewrightError(
                f"its accessor {number} claims {max(counts, key=abs):,} elements, and the limit is "
                f"{limits.MOST_GLTF_ELEMENTS:,}. Export it again, or with a lighter mesh."
            )
        total += counts[0] * _WIDTHS.get(accessor.get("type"), 1)
    if total > limits.MOST_GLTF_NUMBERS:
        raise PosewrightError(
            f"its accessors claim {total:,} numbers, and the limit is "
            f"{limits.MOST_GLTF_NUMBERS:,}. Export fewer meshes or actions in one file."
        )


def _check_nodes(nodes: list[Any]) -> None:
    children = [node.get("children") or [] for node in nodes]
    parented = Counter(child for each in children for child in each)
    level, depth, reached = [n for n in range(len(nodes)) if n not in parented], 0, 0
    tree = all(count == 1 and child >= 0 for child, count in parented.items())
    while tree and level:
        depth, reached = depth + 1, reached + len(level)
        limits.check_depth("it", depth - _NODES_ABOVE_BONES)
        level = [child for node in level for child in children[node]]
    if reached != len(nodes):
        raise PosewrightError("its nodes form a loop, or share a child. Export it again.")
