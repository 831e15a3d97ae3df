"""The settings of an export, and what each game engine expects."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..settings import Checked, setting, specs
from .animation import Events


@dataclass(frozen=True)
class Engine:
    """The habits of one game engine."""

    suffixes: tuple[str, ...] = (".glb", ".fbx")  # that it reads with no plug-in, the usual first
    one_file: bool = True  # all of a character's clips are usually in one file
    file_name: str = "{clip}"  # of a file that holds one clip
    loop_suffix: str = ""  # ends the name of a clip that it is to loop
    z_up: bool = False  # in an FBX that has no original
    top_bone_is_root: bool = False  # it takes root motion from the topmost node alone


ENGINES = {
    "ANY": Engine(),
    "UNREAL": Engine((".fbx", ".glb"), one_file=False, z_up=True, top_bone_is_root=True),
    "UNITY": Engine((".fbx",), one_file=False, file_name="{character}@{clip}"),
    "GODOT": Engine(loop_suffix="-loop"),
    "THREE": Engine(),
}


@dataclass(frozen=True)
class ExportSettings(Checked):
    """Export.

    These are for GLB, FBX, VRM and VRMA files.
    """

    engine: str = setting(
        "ANY",
        "Engine",
        "The game engine to export for, which sets the usual format and how clips are named",
        choices={
            "ANY": ("Any", "Make no changes for a particular engine"),
            "UNREAL": ("Unreal", "A file for each clip. A new skeleton is Z-up, with one root"),
            "UNITY": ("Unity", "An FBX for each clip, named Character@Clip"),
            "GODOT": ("Godot", "One file, in which the name of a looping clip ends in -loop"),
            "THREE": ("three.js", "One file with all the clips"),
        },
    )
    animation_only: bool = setting(
        False, "Animation Only", "Leave out the meshes, materials and textures"
    )
    key_tolerance: float = setting(
        0.1,
        "Tolerance",
        "How far a joint may stray when keys are left out, in percent of a leg's length. At 0, "
        "every frame is keyed",
        0,
        10,
        "PERCENTAGE",
    )
    add_root: bool = setting(
        False,
        "Add Root Bone",
        "If the character has no root bone, add one to carry its root motion",
    )
    repeats: str = setting(
        "AUTO",
        "Repeats",
        "Whether the file says that the clip is a loop",
        choices={
            "AUTO": (
                "Automatic",
                "Go by the action's Loop marker. A walk, an idle or another steady cycle counts "
                "as a loop by default",
            ),
            "YES": ("Yes", "Mark the clip as a loop"),
            "NO": ("No", "Mark the clip as playing once"),
        },
    )

    def applied_to(self, events: Events) -> Events:
        """Return a clip's events, with the loop as this has it."""
        return events if self.repeats == "AUTO" else replace(events, loops=self.repeats == "YES")

    @property
    def habits(self) -> Engine:
        return ENGINES[self.engine]


def split_export(settings: Mapping[str, Any]) -> tuple[ExportSettings, dict[str, Any]]:
    """Return the export settings among settings by name, and all the others."""
    own = specs(ExportSettings)
    export = ExportSettings(**{name: value for name, value in settings.items() if name in own})
    return export, {name: value for name, value in settings.items() if name not in own}
