"""What is done to every clip of a batch, as plain data that can be sent to a worker."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from ...bridge.io.file_export import check_settings
from ...core.errors import PosewrightError
from ...core.export.settings import ExportSettings, split_export
from ...core.formats.file_names import folded
from ...core.settings import specs
from ...core.stack.recipe import Recipe
from ...core.stack.table import implied_switches
from ..stack.arguments import check_fps, make_recipe, with_arguments

PER_CLIP = ("bone_map", "fps", "path", "look_at", "spine", "foot_bones")  # besides any setting
_SPEEDS = {"speed", "speed_scale"}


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
    original: str | None = None  # with `stored`, the file that the character came from
    overrides: dict[str, dict[str, Any]] = field(default_factory=dict)  # by a pattern of clip names

    def as_dict(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps(asdict(self), default=lambda number: number.item())))

    @property
    def export(self) -> ExportSettings:
        return split_export(self.settings)[0]

    def patterns_for(self, names: Sequence[str]) -> list[str]:
        """List the overrides that are for a clip which goes by these names."""
        keys = list(map(folded, names))

        def fits(pattern: str) -> bool:
            return any(key == pattern or fnmatchcase(key, pattern) for key in keys)

        return [pattern for pattern in self.overrides if fits(folded(pattern))]

    def overridden(self, patterns: Sequence[str]) -> "Options":
        """Return the options with these overrides, of which a later one overrules an earlier."""
        options = replace(self, overrides={})
        for given in (dict(self.overrides[pattern]) for pattern in patterns):
            named = {name: given.pop(name) for name in PER_CLIP if name in given}
            rivals = _SPEEDS if _SPEEDS & given.keys() else ()
            kept = {name: value for name, value in options.settings.items() if name not in rivals}
            options = replace(options, **named, settings=kept | given)
        return options

    def check(self, suffix: str, one_file: bool) -> None:
        """Raise what can be told of these options and their overrides, for files of this kind."""
        self.recipe()
        check_settings(suffix, self.export)
        for pattern, given in self.overrides.items():
            try:
                for name in (
                    given.keys() & {*specs(ExportSettings)} - {"repeats"} if one_file else ()
                ):
                    raise PosewrightError(f"'{name}' is for the whole file. Give it for all clips.")
                self.overridden([pattern]).check(suffix, one_file)
            except PosewrightError as error:
                raise PosewrightError(f"The override for '{pattern}': {error}") from None

    def recipe(self) -> Recipe:
        """Raises what can be told without opening a rig."""
        self._check()
        implied = implied_switches(
            path=self.path, look_at=self.look_at, ground=self.ground, spine=self.spine
        )
        own = split_export(self.settings)[1]
        settings = {name: _with_frames(value) for name, value in own.items()}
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
        if self.settings.keys() >= _SPEEDS:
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
