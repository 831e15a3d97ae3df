"""Import the files of a sequence's clips."""

from contextlib import ExitStack
from pathlib import Path

from bpy.types import Action, Object

from ...bridge.anim import actions
from ...core.errors import PosewrightError
from .. import selection
from ..clip_import import LoadedClip, import_clip, name_among, rate_warnings


class Importer:
    """Imports each file once. `undo` takes all of them out again."""

    def __init__(self, target: Object, undo: ExitStack) -> None:
        self._target, self._undo = target, undo
        self._loaded: dict[tuple[Path, str | None], tuple[LoadedClip, Action]] = {}
        self.warnings: list[str] = []

    def clip(
        self, path: Path, action: str | None = None, armature: str | None = None
    ) -> tuple[Object, Action]:
        """Return the file's armature, and its action of this name or else the one it plays."""
        if (key := (path.resolve(), armature)) not in self._loaded:
            self._loaded[key] = self._load(path, armature)
        loaded, usual = self._loaded[key]
        if action is not None:
            with selection.blaming(path):
                name = name_among(loaded.actions, action)
                usual = selection.pick_action(loaded.armature, name, loaded.actions) or usual
        elif len(loaded.actions) > 1:
            self.warnings.append(
                f"'{path.name}' has {len(loaded.actions)} actions, and its clip plays "
                f"'{usual.name}'. Give the clip another action to change that."
            )
        return loaded.armature, usual

    def _load(self, path: Path, armature: str | None) -> tuple[LoadedClip, Action]:
        loaded = import_clip(path, self._target, armature)
        self._undo.callback(loaded.added.remove)
        self.warnings += loaded.added.warnings + rate_warnings(path, loaded.added.fps)
        rig = loaded.armature
        if not loaded.actions:
            raise PosewrightError(f"{path}: '{rig.name}' has no action. Use an animated file.")
        usual = selection.pick_action(rig, None, loaded.actions) or actions.assigned(rig)[0]
        if rig.animation_data:  # Blender would play it on every frame, though it is hidden
            actions.assign(rig, None)
            rig.animation_data.use_nla = False
        return loaded, usual or loaded.actions[0]
