"""A glTF document with the bytes of its buffer views: reading, adding and packing accessors."""

import json
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..math.vec import Array

Json: TypeAlias = dict[str, Any]

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_FLOAT, _UNSIGNED = 5126, 5125
VERTEX_DATA = 34962  # a buffer view's target


@dataclass(frozen=True, eq=False)
class GltfData:
    """`views` has the bytes of each of the document's buffer views. It has no buffers."""

    document: Json
    views: list[bytes]

    @classmethod
    def of(cls, document: Json, buffers: Sequence[bytes]) -> "GltfData":
        """Take over a parsed document and the contents of its buffers."""
        document.pop("buffers", None)
        views = []
        for stored in map(_stored_part, document.get("bufferViews", ())):
            start = stored.get("byteOffset", 0)
            views.append(buffers[stored["buffer"]][start : start + stored["byteLength"]])
        return cls(document, views)

    def read(self, number: int) -> Array | None:
        """Return an accessor's (count, width) values, or None if it is compressed or sparse."""
        accessor = self.document["accessors"][number]
        if "bufferView" not in accessor or "sparse" in accessor:
            return None
        view = self.document["bufferViews"][accessor["bufferView"]]
        if _stored_part(view) is not view:
            return None
        kind, width = np.dtype(_COMPONENTS[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        strides = view.get("byteStride", width * kind.itemsize), kind.itemsize
        data, start = self.views[accessor["bufferView"]], accessor.get("byteOffset", 0)
        values: Array = np.ndarray((accessor["count"], width), kind, data, start, strides)
        return values / np.iinfo(kind).max if accessor.get("normalized") else values

    def append(self, kind: str, entry: Json) -> int:
        """Add an entry to one of the document's lists, and return its number."""
        self.document.setdefault(kind, []).append(entry)
        return len(self.document[kind]) - 1

    def add_view(self, data: bytes, **more: int) -> int:
        self.views.append(data)
        return self.append("bufferViews", {"byteLength": len(data), **more})

    def add_accessor(self, values: Array, bounded: bool = False, **place: Any) -> int:
        """Add an accessor for (count, width) floats, with their data unless a `place` has it."""
        values = values.astype("<f4")
        kind = next(name for name, width in _WIDTHS.items() if width == values.shape[1])
        place = place or {"bufferView": self.add_view(values.tobytes())}
        entry = {**place, "componentType": _FLOAT, "count": len(values), "type": kind}
        if bounded:
            entry |= {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()}
        return self.append("accessors", entry)

    def add_sparse(self, values: Array) -> int:
        """Add an accessor for (count, 3) floats of which most are zero."""
        values = values.astype("<f4")
        rows = np.union1d(np.flatnonzero(values.any(axis=1)), [0]).astype("<u4")
        sparse = {
            "count": len(rows),
            "indices": {"bufferView": self.add_view(rows.tobytes()), "componentType": _UNSIGNED},
            "values": {"bufferView": self.add_view(values[rows].tobytes())},
        }
        return self.add_accessor(values, bounded=True, sparse=sparse)

    def drop_accessors(self, unwanted: set[int]) -> None:
        """Remove those of these accessors that nothing uses, and every view that is then unused."""
        uses = list(self._accessor_uses())
        unwanted = unwanted - {owner[key] for owner, key in uses}
        self._keep(
            "accessors", set(range(len(self.document.get("accessors", ())))) - unwanted, uses
        )
        uses = [(owner, "bufferView") for owner in _holders(self.document, "bufferView")]
        kept = {owner[key] for owner, key in uses}
        self._keep("bufferViews", kept, uses)
        self.views[:] = [self.views[number] for number in sorted(kept)]

    def _keep(self, kind: str, kept: set[int], uses: Sequence[tuple[Json, str]]) -> None:
        numbers = {old: new for new, old in enumerate(sorted(kept))}
        for owner, key in uses:
            owner[key] = numbers[owner[key]]
        self.document[kind] = [self.document[kind][old] for old in numbers]

    def _accessor_uses(self) -> Iterator[tuple[Json, str]]:
        """Yield each object and key outside the animations that holds an accessor's number."""
        document = self.document
        primitives = [each for mesh in document.get("meshes", ()) for each in mesh["primitives"]]
        tables = [t for each in primitives for t in (each["attributes"], *each.get("targets", ()))]
        tables += [each["attributes"] for each in _holders(document.get("nodes"), "attributes")]
        yield from ((table, key) for table in tables for key in table)
        for owners, key in (
            (primitives, "indices"),
            (document.get("skins"), "inverseBindMatrices"),
        ):
            yield from ((owner, key) for owner in owners or () if key in owner)

    def glb(self) -> bytes:
        """Pack everything as a GLB file."""
        chunk, views, unpacked = bytearray(), [], []
        for view, data in zip(self.document.get("bufferViews", ()), self.views, strict=True):
            place = {"buffer": 0, "byteOffset": len(chunk)}
            if (stored := _stored_part(view)) is view:
                views.append(view | place)
            else:
                name = next(key for key, each in view["extensions"].items() if each is stored)
                unpacked.append({"byteLength": view["byteLength"]})
                unpacked[-1]["extensions"] = {name: {"fallback": True}}
                own = {"buffer": len(unpacked), "byteOffset": 0}
                views.append(view | own | {"extensions": {name: stored | place}})
            chunk += data + bytes(-len(data) % 4)
        buffers = [{"byteLength": len(chunk)}, *unpacked]
        document = self.document | {"bufferViews": views, "buffers": buffers}
        if unpacked:
            document["extensionsRequired"] = [*{*document.get("extensionsRequired", ()), name}]
        document = {key: value for key, value in document.items() if value != []}
        text = json.dumps(document, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        head = struct.pack("<4s3I4s", b"glTF", 2, 28 + len(text) + len(chunk), len(text), b"JSON")
        return head + text + struct.pack("<I4s", len(chunk), b"BIN") + chunk


def binary_chunk(glb: bytes) -> bytes:
    """Return the buffer that a GLB file holds after its JSON."""
    return glb[28 + struct.unpack_from("<I", glb, 12)[0] :]


def _stored_part(view: Json) -> Json:
    """Return the view, or its meshopt extension if that says where its bytes are."""
    return next((each for each in view.get("extensions", {}).values() if "buffer" in each), view)


def _holders(value: Any, key: str) -> Iterator[Json]:
    """Yield every object within a JSON value that has this key, apart from users' extras."""
    if isinstance(value, dict):
        if key in value:
            yield value
        value = [each for name, each in value.items() if name != "extras"]
    for each in value if isinstance(value, list) else ():
        if isinstance(each, dict | list):
            yield from _holders(each, key)
