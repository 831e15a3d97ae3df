"""Load a character's glTF, VRM or FBX file as data, and save it with clips."""

import array
import base64
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path, PureWindowsPath
from typing import Any, TypeAlias
from urllib.parse import unquote

import numpy as np

from ...core.export.animation import Animation
from ...core.export.fbx_elements import Element
from ...core.export.fbx_file import FbxFile
from ...core.export.fbx_takes import with_takes
from ...core.export.gltf_data import GltfData, binary_chunk
from ...core.export.gltf_file import GltfFile
from ...core.export.nodes import NodeTree
from ..io import gltf_import

CharacterFile: TypeAlias = GltfFile | FbxFile

_PICTURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"RIFF": "webp", b"\xabKTX": "ktx2"}
_TEXTURES = (".png", ".jpg", ".jpeg", ".tga", ".tif", ".tiff", ".bmp", ".dds", ".exr", ".webp")
# The method of Blender's FBX encoder for each type of value, and for an array its items' type.
_FBX_VALUES = {
    **{"B": "bool", "C": "char", "Z": "int8", "Y": "int16", "I": "int32", "L": "int64"},
    **{"F": "float32", "D": "float64", "R": "bytes", "S": "string"},
}
_FBX_ARRAYS = {"b": "bool", "c": "byte", "i": "int32", "l": "int64", "f": "float32", "d": "float64"}


def load(path: Path, warnings: list[str]) -> CharacterFile:
    """Read a file that Blender has imported, with the data and pictures that lie beside it."""
    if path.suffix.lower() != ".fbx":
        return GltfFile(_gltf_data(path, warnings))
    root, version = import_module("io_scene_fbx.parse_fbx").parse(str(path))
    file = FbxFile(_as_element(root), version)
    file.embed_textures(lambda *names: _texture(path.parent, *names))
    return file


def save(
    path: Path, file: CharacterFile, tree: NodeTree, clips: Sequence[Animation], top_bone: int
) -> None:
    """Write the file with these clips. `top_bone` is the node that takes curves of contacts."""
    if isinstance(file, GltfFile):
        path.write_bytes(file.with_animations(clips))
    else:
        encoder = import_module("io_scene_fbx.encode_bin")
        root = _encoded(encoder.FBXElem, with_takes(file, tree, clips, top_bone))
        encoder.write(str(path), root, file.version)


def _gltf_data(path: Path, warnings: list[str]) -> GltfData:
    def contents(uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return (path.parent / unquote(uri)).read_bytes()

    document, whole = gltf_import.read_document(path)[0], path.read_bytes()
    own = binary_chunk(whole) if whole.startswith(b"glTF") else b""
    buffers = [contents(b["uri"]) if "uri" in b else own for b in document.get("buffers", ())]
    data = GltfData.of(document, buffers)
    for image in (each for each in document.get("images", ()) if "uri" in each):
        picture = b""
        with suppress(OSError, ValueError):
            picture = contents(image["uri"])
        if kind := next((name for m, name in _PICTURES.items() if picture.startswith(m)), None):
            del image["uri"]
            image |= {"bufferView": data.add_view(picture), "mimeType": f"image/{kind}"}
        else:
            warnings.append(
                f"The texture '{unquote(image['uri'])[:200]}' of '{path.name}' cannot be read, "
                "so only its name is written. Put it beside that file to have it packed."
            )
    return data


def _texture(folder: Path, relative: str, whole: str) -> bytes | None:
    """Read a picture that an FBX in this folder names."""
    names = PureWindowsPath(relative).as_posix(), whole, PureWindowsPath(whole).name
    for path in (folder / name for name in names if name.lower().endswith(_TEXTURES)):
        with suppress(OSError, ValueError):
            return path.read_bytes()
    return None


def _as_element(parsed: Any) -> Element:
    children = list(map(_as_element, parsed.elems))
    return Element(parsed.id, parsed.props, bytes(parsed.props_type), children)


def _encoded(make: Any, element: Element) -> Any:
    made = make(element.kind)
    for letter, value in zip(element.types.decode(), element.values, strict=True):
        if kind := _FBX_ARRAYS.get(letter):
            items = value if isinstance(value, array.array) else np.asarray(value, kind)
            getattr(made, f"add_{kind}_array")(items)
        else:
            getattr(made, f"add_{_FBX_VALUES[letter]}")(value)
    made.elems = [_encoded(make, child) for child in element.children]
    return made
