"""Make a character's library from files and actions. Each is retargeted and analysed only once."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object

from ...bridge.anim import sampling
from ...bridge.io import file_import
from ...bridge.system import disk
from ...bridge.system.cache import Cache
from ...bridge.system.fingerprint import Fingerprint
from ...bridge.system.progress import progress_bar
from ...core import limits
from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton
from ...core.controls.rigify import body_clip
from ...core.errors import PosewrightError, listing
from ...core.matching.abilities import completed
from ...core.matching.library import Library, LibraryClip
from ...core.math.vec import FLAT
from ...core.retarget.options import RetargetOptions
from ...core.sequence.take import make_take
from ...core.stack.recipe import Recipe
from ...properties.matching_store import Setup
from ...properties.stack_types import Stack
from ..clip_import import import_clip, rate_warnings
from ..sequence.changes import digest_of
from ..sequence.reading import read_action
from ..stack.own_source import refuse_own_result
from ..stack.source_clip import read_source, recorded_fps
from . import clip_cache
from .clip_cache import Clips
from .sources import Item, item_for_mark, items_of

KEPT_CHARACTERS = 2
SAME_BUILD = 2e-4  # of its size: a character that differs by less has the same clips
ROUNDING_OFFSET = 0.137  # keeps round numbers away from where rounding could go either way
_Named = tuple[str, Clip, bool]  # a clip with its name, and whether it is the character's own
_NUMBER = re.compile(r"\.\d{3}$")  # which Blender adds to a name that is taken
# Their keys have all that they are made from, so they can outlast the other caches.
_clips: Cache[dict[str, Clips]] = Cache(KEPT_CHARACTERS, lasting=True)
_libraries: Cache["ReadLibrary"] = Cache(KEPT_CHARACTERS, lasting=True)


@dataclass(frozen=True, eq=False)
class ReadLibrary:
    library: Library
    mark_clips: Mapping[str, int]  # the library's clip for each name that a mark gives
    warnings: Sequence[str]


def read_library(
    target: Object,
    stack: Stack,
    setup: Setup,
    rig: Skeleton,
    recipe: Recipe,
    for_marks: Sequence[str] = (),
) -> ReadLibrary:
    """Retarget to `rig` whatever has not been yet, and add the clips that marks name."""
    # Where a clip starts makes no difference, so those settings must not make it be read again.
    placed = replace(recipe.retarget, start_at_character=True, turn=0.0)
    options = replace(recipe.retarget_options, retarget=placed, fps=sampling.scene_fps())
    reader = _Reader(target, stack, rig, recipe, options)
    found, warnings = reader.read(items_of(target, setup.sources))
    if not found:
        raise PosewrightError(f"The library has no clip that can be used. {warnings[0]}")
    own, mark_clips = len(found), {}
    for name in dict.fromkeys(for_marks):
        mark_clips[name] = _mark_clip(reader, found, name)
    reader.forget_others()

    def make() -> ReadLibrary:
        clips = _named_apart(found)
        reserved = frozenset(range(own, len(clips)))
        _require_one_body(clips)
        library = Library(clips, tuple(setup.labels), setup.settings.mirror_clips, reserved)
        return ReadLibrary(completed(library), mark_clips, warnings)

    key = Fingerprint(reader.keys, rig.origin, list(setup.labels), mark_clips)
    key.add(setup.settings.mirror_clips)
    return _libraries.get(key, make)


def forget_libraries() -> None:
    """Drop what is in memory, and leave the cache on disk."""
    _clips.forget()
    _libraries.forget()


def _mark_clip(reader: "_Reader", found: list[LibraryClip], name: str) -> int:
    """Return the index of a mark's clip, which is added to those `found` if it is not there."""
    names = [clip.name for clip in found]
    if name in names:
        return names.index(name)
    if (outside := item_for_mark(reader.target, name)) is None:
        fitting = Library(found).require_named(name)
    else:
        more, warnings = reader.read([outside[0]])
        if not more:
            raise PosewrightError(f"A mark's clip cannot be used. {warnings[0]}")
        if len(more) > 1 and not outside[1]:
            raise PosewrightError(
                f"'{name}' has several clips: {listing([clip.name for clip in more])}. Give the "
                f"mark one of them, as '{name}:{more[0].name}'."
            )
        chosen = [more[n] for n in Library(more).require_named(outside[1] or more[0].name)]
        found += [clip for clip in chosen if clip not in found]
        fitting = list(map(found.index, chosen))
    if len(fitting) > 1:
        several = listing([found[n].name for n in fitting])
        raise PosewrightError(f"A mark's clip '{name}' fits {several}. Give just one of them.")
    return fitting[0]


def _named_apart(clips: Sequence[LibraryClip]) -> list[LibraryClip]:
    """Number the clips whose name an earlier one has."""
    found: dict[str, LibraryClip] = {}
    for clip in clips:
        name, number = clip.name, 1
        while name in found:
            name = f"{clip.name} ({(number := number + 1)})"
        found[name] = clip if name == clip.name else replace(clip, name=name)
    return list(found.values())


def _require_one_body(clips: Sequence[LibraryClip]) -> None:
    def joints(clip: LibraryClip) -> dict[str, str]:
        body = clip.retargeted.body
        return {role: body.skeleton.names[bone] for role, bone in body.roles.items()}

    for clip in (clip for clip in clips if joints(clip) != joints(clips[0])):
        raise PosewrightError(
            f"The clip '{clip.name}' drives other limbs of the character than '{clips[0].name}' "
            "does. Use clips of one kind of body."
        )


class _Reader:
    """Reads files and actions for one character, through the caches in memory and on disk."""

    def __init__(
        self, target: Object, stack: Stack, rig: Skeleton, recipe: Recipe, options: RetargetOptions
    ) -> None:
        self.target, self._stack, self._rig = target, stack, rig
        self._recipe, self._options = recipe, options
        self._shared = str(Fingerprint(*_build_of(rig), _as_stored(options)))
        self._kept = _clips.get(self._shared, dict)
        self.keys: list[str] = []

    def read(self, items: Sequence[Item]) -> Clips:
        limits.check_library(len(items), 0)
        found: list[LibraryClip] = []
        warnings, made = [], False
        with progress_bar() as progress:
            for number, item in enumerate(items):
                key = f"{self._shared} {_stamp(item)}"
                if key not in self._kept:
                    progress(number / len(items))
                    self._kept[key], made = self._from_disk(item), True
                self.keys.append(key)
                self._kept[key][0][:] = (clip.placed_on(self._rig) for clip in self._kept[key][0])
                found += self._kept[key][0]
                warnings += self._kept[key][1]
                limits.check_library(len(found), sum(len(clip.tracks[0]) for clip in found))
        if made:
            clip_cache.prune()
        return found, warnings

    def forget_others(self) -> None:
        for stale in self._kept.keys() - set(self.keys):
            del self._kept[stale]

    def _from_disk(self, item: Item) -> Clips:
        if isinstance(item, Path):
            key = Fingerprint(self._shared, str(item), *map(disk.digest, _parts(item)))
            return clip_cache.cached(key, self._rig, partial(self._analysed, self._in_file, item))
        armature, action = item
        refuse_own_result(action, self._stack)
        make = partial(self._analysed, self._in_action, item)
        if any(bone.constraints for bone in armature.pose.bones):  # its keys do not tell it all
            return make()
        own = armature == self.target
        return clip_cache.cached(Fingerprint(self._shared, _stamp(item), own), self._rig, make)

    def _analysed(self, read: Any, item: Item) -> Clips:
        """Retarget each clip of an item. One that cannot be is left out, with a warning."""
        found: list[LibraryClip] = []
        warnings: list[str] = []
        for name, clip, own in read(item, warnings):
            try:
                limits.resampled_frames(
                    f"'{name}'", len(clip), len(self._rig), clip.fps, self._options.fps or clip.fps
                )
                found.append(LibraryClip.of(name, make_take(clip, self._rig, self._options, own)))
            except PosewrightError as error:
                where = f" of '{item}'" if isinstance(item, Path) else ""
                warnings.append(f"The clip '{name}'{where} is left out of the library. {error}")
        return found, warnings

    def _in_action(self, pair: tuple[Object, Action], warnings: list[str]) -> Iterator[_Named]:
        reading = read_action(self.target, self._stack, *pair, self._recipe)
        warnings += (f"{pair[1].name}: {warning}" for warning in reading.warnings)
        yield pair[1].name, reading.clip, reading.own

    def _in_file(self, path: Path, warnings: list[str]) -> list[_Named]:
        try:
            named = self._imported(path, warnings)
        except PosewrightError as error:
            warnings.append(f"{error} It is left out of the library.")
            return []
        if not named:
            warnings.append(f"'{path}' has no motion, so it is left out of the library.")
        return named

    def _imported(self, path: Path, warnings: list[str]) -> list[_Named]:
        if path.suffix.lower() == ".bvh":  # which needs no armature to be built
            clip, found = file_import.read_bvh(path)
            warnings += found + rate_warnings(path, clip.fps)
            return [(path.stem, body_clip(clip), False)]
        taken = set(bpy.data.actions.keys())
        loaded = import_clip(path, self.target)
        try:
            warnings += loaded.added.warnings + rate_warnings(path, loaded.added.fps)
            rig, named = loaded.armature, []
            for action in loaded.actions:
                plain = _NUMBER.sub("", action.name)
                name = plain if plain in taken else action.name
                clip = replace(read_source(rig, self.target, action), fps=recorded_fps(rig, action))
                named.append((name if len(loaded.actions) > 1 else path.stem, clip, False))
        finally:
            loaded.added.remove()
        return named


def _as_stored(options: RetargetOptions) -> str:
    """Write the options out as a .blend keeps them, so that a script's equal the sidebar's."""
    text = repr(replace(options, kept_bones=tuple(options.kept_bones)))
    return re.sub(r"\b\d+\.\d+\b", lambda number: f"{float(number[0]):.6g}", text)


def _build_of(rig: Skeleton) -> list[object]:
    """Sum up a character, but for where it stands on its floor, and the rounding of that."""
    place, unit = rig.origin * FLAT, SAME_BUILD * float(np.ptp(rig.heads, axis=0).max() or 1)
    points = [rig.heads, rig.tails, rig.origin[None]]
    if rig.skin is not None and len(rig.skin.points):
        owners, owned = np.unique(rig.skin.owners, return_inverse=True)
        for extreme, start in ((np.minimum, np.inf), (np.maximum, -np.inf)):
            points.append(np.full((len(owners), 3), start))
            extreme.at(points[-1], owned, rig.skin.points)
    unit = 2.0 ** np.floor(np.log2(unit))
    shape = np.round((np.concatenate(points) - place) / unit + ROUNDING_OFFSET).astype(int)
    axes = np.round(rig.axes / SAME_BUILD + ROUNDING_OFFSET).astype(int)
    flags = sorted(rig.connected), sorted(rig.constrained), rig.skin and len(rig.skin.points)
    return [rig.name, rig.names, rig.parents, flags, unit, shape, axes]


def _parts(file: Path) -> list[Path]:
    """List a file, and for a .gltf the buffers beside it."""
    return [file, *(sorted(file.parent.glob("*.bin")) if file.suffix.lower() == ".gltf" else ())]


def _stamp(item: Item) -> str:
    """Return what changes when an item's motion does, and is quick to find."""
    if isinstance(item, Path):
        return str(
            [(part, (stat := part.stat()).st_size, stat.st_mtime_ns) for part in _parts(item)]
        )
    return str(Fingerprint(digest_of(*item), item[0].name, item[1].name, recorded_fps(*item)))
