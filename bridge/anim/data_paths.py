"""Make and take apart the paths by which F-Curves and drivers name properties."""

import re
from collections.abc import Mapping

import bpy

_SUBSCRIPT = r'\["((?:[^"\\]|\\.)*)"\]'
_BONE_PATH = re.compile(rf"pose\.bones{_SUBSCRIPT}(.*)", re.DOTALL)
_CUSTOM_PATH = re.compile(rf"(.*){_SUBSCRIPT}", re.DOTALL)
_COMPONENT = re.compile(r"(\.[wxyz]|\[\d+\])$")


def subscript(name: str) -> str:
    """Make the part of a path that picks an item of a collection, or a custom property."""
    return f'["{bpy.utils.escape_identifier(name)}"]'


def bone_path(bone: str, rest: str = "") -> str:
    return f"pose.bones{subscript(bone)}{rest}"


def split_bone_path(data_path: str) -> tuple[str, str] | None:
    """Split a path into the bone that it names and the rest, if it names a bone."""
    found = _BONE_PATH.match(data_path)
    return (bpy.utils.unescape_identifier(found[1]), found[2]) if found else None


def renamed(data_path: str, names: Mapping[str, str]) -> str:
    """Return a path with its bone's new name, if `names` maps the old one to that."""
    bone, rest = split_bone_path(data_path) or ("", "")
    return bone_path(names[bone], rest) if bone in names else data_path


def without_component(data_path: str) -> str:
    """Return the path of an array, given that of one of its values, such as "scale.y"."""
    return _COMPONENT.sub("", data_path)


def split_custom_path(data_path: str) -> tuple[str, str] | None:
    """Split a custom property's path into its owner's, which may be empty, and its name."""
    found = _CUSTOM_PATH.fullmatch(data_path)
    return (found[1], bpy.utils.unescape_identifier(found[2])) if found else None


def bone_property(data_path: str) -> tuple[str, str] | None:
    """Return the bone and the name, if the path names a bone's custom property."""
    bone, rest = split_bone_path(data_path) or ("", "")
    custom = split_custom_path(rest)
    return (bone, custom[1]) if custom and not custom[0] else None


def bone_channel(data_path: str) -> tuple[str, str] | None:
    """Return the bone and the property, if the path names a bone's built-in property."""
    bone, rest = split_bone_path(data_path) or ("", "")
    return (bone, rest[1:]) if rest[1:].isidentifier() else None
