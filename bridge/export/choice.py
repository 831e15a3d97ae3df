"""Choose the file that takes a character's clips, its own or a new one, and make it ready."""

from pathlib import Path

from ...core.errors import PosewrightError
from ...core.export import vrma
from ...core.export.gltf_file import GltfFile
from ...core.export.settings import ExportSettings
from .bound_file import BoundFile
from .character import ExportedRig
from .clean_file import Style, bind_clean
from .original_file import Changed, bind_original
from .shots import Shot
from .skin_limits import skinning_warnings


def same_format(original: Path, suffix: str) -> bool:
    """Tell whether a file that ends in `suffix` can be a copy of the original."""
    return (original.suffix.lower() == ".fbx") == (suffix == ".fbx")


def is_vrm(bound: BoundFile) -> bool:
    return isinstance(bound.file, GltfFile) and vrma.is_vrm(bound.file.document)


def own_file(
    character: ExportedRig, original: Path | None, suffix: str, with_meshes: bool
) -> BoundFile | None:
    """Bind a character to its original, or return None if a new file has to be made."""
    name, vrm, why = character.rig.name, suffix == ".vrm", "it does not come from one"
    if original and same_format(original, suffix):
        try:
            bound = bind_original(
                character.rig, original, character.home, with_meshes, character.warnings
            )
            if not vrm or is_vrm(bound):
                return bound
        except Changed as change:
            why = str(change)
            character.warn(
                f"'{name}' is written as it is in Blender, since {why}. The clip may not play on "
                "the game's own copy. To write one that does, bring that in with Import "
                "Character, and retarget to it."
            )
    if vrm:
        raise PosewrightError(
            f"A .vrm is written from the character's own VRM file, and for '{name}' {why}. "
            "Write a .glb or a .vrma."
        )
    return None


def new_file(
    character: ExportedRig, suffix: str, settings: ExportSettings, scratch: Path, first: Shot
) -> BoundFile:
    """Export a character at rest in its engine's style, by way of a file beside `scratch`."""
    habits, fbx = settings.habits, suffix == ".fbx"
    bare = fbx and habits.top_bone_is_root and (character.has_root or settings.add_root)
    style, home = Style(suffix, fbx and habits.z_up, bare), character.home_for(first)
    return bind_clean(character.rig, scratch, style, home, character.warnings)


def made_ready(
    bound: BoundFile, character: ExportedRig, settings: ExportSettings, rooted: bool
) -> BoundFile:
    """Add a root and drop the meshes, as the settings ask. The file may be `rooted` already."""
    if settings.add_root and rooted:
        character.warn(f"'{character.rig.name}' has a root bone already, so none is added.")
    elif settings.add_root:
        bound = bound.with_root()
    if settings.animation_only:
        bound.file.drop_meshes()
    else:
        character.warn(*skinning_warnings(character.rig))
    return bound


def format_warnings(original: Path | None, suffix: str, settings: ExportSettings) -> list[str]:
    """Warn of a file that is meant for a game, and has another format than that needs."""
    warnings, for_game = [], settings.animation_only or settings.engine != "ANY"
    if (".fbx" if suffix == ".fbx" else ".glb") not in settings.habits.suffixes:
        warnings.append(
            f"{settings.engine.title()} needs a plug-in for this format. Write an .fbx."
        )
    if for_game and original and not same_format(original, suffix):
        warnings.append(
            f"'{original.name}' has another format, so a new character is written, and the clip "
            "may not play on that file. Give the game one new file with its meshes."
        )
    return warnings
