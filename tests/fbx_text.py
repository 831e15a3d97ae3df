"""Write a binary FBX again as ASCII FBX, which Blender has no exporter for."""

from array import array
from importlib import import_module


def as_text(binary, path):
    root, version = import_module("io_scene_fbx.parse_fbx").parse(str(binary))
    kept = [each for each in root.elems if each.id not in (b"FileId", b"CreationTime", b"Creator")]
    lines = [f"; FBX {version // 1000}.{version // 100 % 10}.0 project file"]
    path.write_text("\n".join(lines + [_element(each, "") for each in kept]) + "\n", "utf-8")
    return path


def _element(element, indent):
    start = f"{indent}{element.id.decode()}: "
    if element.props and isinstance(values := element.props[0], array):
        return f"{start}*{len(values)} {{\n{indent}\ta: {','.join(map(str, values))}\n{indent}}}"
    start += ", ".join(map(_value, element.props))
    if not element.elems and element.props:
        return start
    inner = [_element(each, indent + "\t") for each in element.elems if each.id != b"Content"]
    return "\n".join([start + " {", *inner, indent + "}"])


def _value(value):
    if isinstance(value, bytes):
        name = "::".join(value.decode(errors="replace").split("\0\1")[::-1])
        return '"' + name.replace('"', "&quot;") + '"'
    return "FT"[value] if isinstance(value, bool) else str(value)
