"""What is done to every clip of a batch, as plain data that can be sent to a worker."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ...core.errors import PosewrightError
from ...core.stack.recipe import Recipe
from ...core.stack.table import implied_switches
from ..stack.arguments import check_fps, make_recipe, with_arguments


@dataclass(frozen=True)
class Options:
    """Files are absolute paths, and objects are names in the rig's file or the ground's."""

    all_actions: bool = False
    source_armature: str | None = None
    armature: str | None = None
    bone_map: str | None = None
    fps: float | None = None
    path: str | None = None
    look_at: str | None = None
    ground: str | None = None
    spine: Sequence[str] = ()
    foot_bones: Sequence[str] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    stored: bool = False  # use the stack that is saved with the rig, in place of the above

    def as_dict(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps(asdict(self), default=lambda number: number.item())))

    def recipe(self) -> Recipe:
        """Raises what can be told without opening a rig."""
        self._check()
        implied = implied_switches(
            path=self.path, look_at=self.look_at, ground=self.ground, spine=self.spine
        )
        settings = {name: _with_frames(value) for name, value in self.settings.items()}
        recipe = with_arguments(make_recipe(self.bone_map, {}), implied | settings)
        if recipe.reads("ground") and self.ground is None:
            raise PosewrightError("Slope has no ground. Give an object or a file as 'ground'.")
        return replace(
            recipe, fps=self.fps, spine=tuple(self.spine), foot_bones=tuple(self.foot_bones)
        )

    def _check(self) -> None:
        check_fps(self.fps)
        if "touches" in self.settings:
            raise PosewrightError(
                "'touches' belong to one clip, so a batch finds them. Leave them out."
            )
        if {"speed", "speed_scale"} <= self.settings.keys():
            raise PosewrightError("Give 'speed' or 'speed_scale', not both.")
        for name in ("source_armature", "armature", "path", "look_at"):
            if not isinstance(value := getattr(self, name), str | None):
                raise PosewrightError(f"'{name}' is {value!r}; give an object's name.")
        for name in ("spine", "foot_bones"):
            bones = getattr(self, name)
            if not (isinstance(bones, list | tuple) and all(isinstance(b, str) for b in bones)):
                raise PosewrightError(f"'{name}' is {bones!r}; give a list of bone names.")


def _with_frames(value: Any) -> Any:
    """Give a keyed setting back its frames as numbers, which JSON has made text."""
    if isinstance(value, dict):
        with suppress(ValueError, TypeError):  # the recipe refuses it
            return {float(frame): each for frame, each in value.items()}
    return value
