"""Run Blender's glTF importer on a file that has been checked, and name a decoder that it lacks."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import bpy
from bpy.types import Object

from ...core.errors import PosewrightError, listing
from ...core.export.binding import match_bones
from ...core.formats import gltf, gltf_skeletons, vrm
from ..rig import humanoid
from ..system.disk import scratch_folder
from ..system.text import decode

_DECODERS = {"draco": "Draco", "meshopt": "meshopt", "basisu": "Basis Universal"}


@dataclass(frozen=True)
class CheckedFile:
    """A glTF file that is within the limits, and whose data files exist."""

    path: Path
    document: dict[str, Any]
    plain: bool  # the file holds this document, as UTF-8 with no byte-order mark

    @property
    def fps(self) -> float:
        return gltf.frame_rate(self.document)


def read_document(path: Path) -> tuple[dict[str, Any], bool]:
    """Return the file's JSON, and whether it is in a form that Blender's importer reads."""
    with path.open("rb") as file:
        data, binary = gltf.read_json(file, path.stat().st_size)
    text = decode(data)
    return gltf.parse_document(text), binary or text.encode() == data


def read(path: Path) -> CheckedFile:
    document, plain = read_document(path)
    gltf.check_limits(document)
    for name in map(unquote, gltf.buffer_files(document)):
        if not (path.parent / name).is_file():
            raise PosewrightError(f"its data file '{name}' is missing. Copy that along with it.")
    return CheckedFile(path.absolute(), document, plain)


def with_skeletons(file: CheckedFile) -> CheckedFile:
    """Give skins to a file that only animates nodes, which Blender would import as empties."""
    try:
        skins = gltf_skeletons.missing_skins(file.document)
    except gltf.MISSHAPEN:
        raise PosewrightError(gltf.NOT_GLTF) from None
    if not skins:
        return file
    gltf.check_limits(document := file.document | {"skins": skins})
    return replace(file, document=document, plain=False)


def data_files(path: Path) -> list[Path]:
    """List the files that hold a glTF's buffers, or none if the glTF cannot be read."""
    try:
        document = read_document(path)[0]
    except (PosewrightError, OSError):
        return []
    return [path.parent / unquote(uri) for uri in gltf.buffer_files(document)]


def build(file: CheckedFile) -> list[str]:
    """Import the file, note its humanoid map on its armature, and return warnings."""
    before = set(bpy.data.objects)
    try:
        if file.plain:
            bpy.ops.import_scene.gltf(filepath=str(file.path))
        else:
            _import_a_plain_copy(file)
    except RuntimeError as error:
        if extension := _missing_extension(str(error), file.document):
            raise PosewrightError(_advice(extension)) from None
        raise
    if nodes := vrm.human_nodes(file.document):
        for obj in set(bpy.data.objects) - before:
            if obj.type == "ARMATURE" and obj.data.bones:
                _note_roles(obj, nodes, file.document)
    if faces := vrm.keyed_faces(file.document):
        return [f"keys the face ({listing(faces, 3)}), which is not used. Only bones are read."]
    return []


def _note_roles(rig: Object, roles: dict[str, int], document: dict[str, Any]) -> None:
    """Store the bones that these nodes became. The importer cuts long names and numbers twins."""
    bones, nodes = rig.data.bones, document["nodes"]
    index = {name: number for number, name in enumerate(bones.keys())}
    above = {child: n for n, node in enumerate(nodes) for child in node.get("children") or ()}
    found = match_bones(
        [node.get("name") or "" for node in nodes],
        [above.get(node, -1) for node in range(len(nodes))],
        list(index),
        [index[bone.parent.name] if bone.parent else -1 for bone in bones],
    )
    names = dict(zip(found or (), index, strict=False))
    if own := {role: names[node] for role, node in roles.items() if node in names}:
        humanoid.store_roles(rig, own)


def _import_a_plain_copy(file: CheckedFile) -> None:
    """Import a UTF-8 copy of the document, whose URIs point back to the original folder."""

    def anchored(entry: dict[str, Any]) -> dict[str, Any]:
        uri = entry.get("uri")
        if isinstance(uri, str) and not uri.startswith("data:"):
            return entry | {"uri": f"{quote(file.path.parent.as_posix())}/{uri}"}
        return entry

    with scratch_folder() as folder:
        copy = folder / file.path.name
        document = json.loads(json.dumps(file.document), object_hook=anchored)
        text, whole = json.dumps(document).encode(), file.path.read_bytes()
        copy.write_bytes(gltf.with_json(whole, text) if whole.startswith(b"glTF") else text)
        bpy.ops.import_scene.gltf(filepath=str(copy))


def _missing_extension(failure: str, document: dict[str, Any]) -> str | None:
    """Name the extension that an import failed on, if it is unknown or lacks its library."""
    if unknown := re.search(r"Extension (\S+) is not available", failure):
        return unknown[1]
    if not re.search(r"LoadLibrary|CDLL|dll_path|library", failure):
        return None
    used = (str(each) for each in document.get("extensionsUsed") or ())
    return next((e for e in used for key in _DECODERS if key in e and key in failure.lower()), None)


def _advice(extension: str) -> str:
    blender = f"this Blender ({bpy.app.version_string})"
    for key, decoder in _DECODERS.items():
        if key in extension:
            return (
                f"it needs the {decoder} decoder ({extension}), which {blender} lacks. "
                "Export it without compression."
            )
    return f"it needs the extension {extension}, which {blender} lacks. Export it without that."
