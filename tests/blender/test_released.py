"""What users' scripts and files rely on. A line of released.txt is never changed or removed."""

import argparse
import dataclasses
import inspect
from pathlib import Path

import bpy
import numpy as np

from posewright import api, registration
from posewright.cli.main import make_parser

RELEASED = Path(__file__).with_name("released.txt")


def functions():
    for name in api.__all__:
        yield f"api.{name}"
        if not isinstance(thing := getattr(api, name), type):
            for place, each in enumerate(inspect.signature(thing).parameters.values()):
                where = f" at {place}" * (each.kind is each.POSITIONAL_OR_KEYWORD)
                default = "" if each.default is each.empty else f" = {each.default!r}"
                if each.kind is not each.VAR_KEYWORD:
                    yield f"api.{name}({each.name}{default}){where}"
        elif dataclasses.is_dataclass(thing):
            members = {*vars(thing), *(each.name for each in dataclasses.fields(thing))}
            yield from (f"api.{name}.{each}" for each in members if each[0] != "_")


def flags(parser, command="posewright"):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, sub in action.choices.items():
                yield from flags(sub, f"{command} {word}")
        elif not isinstance(action, argparse._HelpAction):
            yield from (f"{command} {each}" for each in action.option_strings or [action.metavar])


def operators():
    for cls in registration.CLASSES:
        if issubclass(cls, bpy.types.Operator) and "INTERNAL" not in cls.bl_options:
            yield (name := f"bpy.ops.{cls.bl_idname}")
            rna = getattr(bpy.ops.posewright, name.rpartition(".")[2]).get_rna_type()
            for each in rna.properties[1:]:
                yield f"{name}({each.identifier})"
                items = getattr(each, "enum_items", ())
                yield from (f"{name}({each.identifier} = {item.identifier})" for item in items)


def stored(path, described):
    """A .blend holds a choice as its number, and does not hold a value that was never set."""
    kind = getattr(described, "fixed_type", None)
    if kind is None:
        if described.is_enum_flag:
            default = sorted(described.default_flag)
        else:
            array = getattr(described, "is_array", False)
            default = described.default_array[:] if array else described.default
        shown = np.round(default, 5).tolist() if described.type == "FLOAT" else default
        yield f"{path}: {described.type} = {shown!r}"
        items = getattr(described, "enum_items", ())
        yield from (f"{path}: {item.identifier} is {item.value}" for item in items)
    elif kind.identifier.startswith("POSEWRIGHT"):
        for each in kind.properties:
            if each.identifier != "rna_type":
                yield from stored(f"{path}.{each.identifier}", each)
    else:
        yield f"{path}: {kind.identifier}"


def saved_properties():
    for owner in ("Object", "Armature", "Bone", "PoseBone", "Scene", "Action"):
        for each in getattr(bpy.types, owner).bl_rna.properties:
            if each.identifier.startswith("posewright"):
                yield from stored(f"{owner}.{each.identifier}", each)


def surface():
    return {*functions(), *flags(make_parser()), *operators(), *saved_properties()}


def test_all_that_was_released_is_still_there():
    assert sorted(set(RELEASED.read_text(encoding="utf-8").splitlines()) - surface()) == []


def test_the_api_holds_only_documented_public_functions():
    for path in Path(api.__file__).parent.glob("[a-z]*.py"):
        module = getattr(api, path.stem)
        assert inspect.ismodule(module), f"a function hides api/{path.name}"
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__ and not name.startswith("_"):
                assert name in api.__all__ and function.__doc__, name


def test_all_that_is_new_is_listed():
    new = sorted(surface() - set(RELEASED.read_text(encoding="utf-8").splitlines()))
    assert not new, "Add to released.txt, if they are meant to last:\n" + "\n".join(new)
