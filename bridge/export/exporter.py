"""Write a character's clips to files. The character is prepared once, however many there are."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from bpy.types import Object

from ...core.export import vrma
from ...core.export.animation import Animation, Curve, full_length, with_same_curves
from ...core.export.binding import pose_nodes
from ...core.export.nodes import NodeTree, size_of
from ...core.export.reduce import node_curves, weight_curve
from ...core.export.settings import ExportSettings
from ...core.formats import bvh
from ...core.math.vec import Array
from ..anim import sampling
from ..anim.sampling import Progress
from ..system.disk import replacing
from . import avatar_motion, character_file, choice
from .bound_file import BoundFile
from .character import ExportedRig
from .playback import keeping_values, play
from .shots import Shot
from .skin_limits import shear_warnings

ORIGINALS = (".fbx", ".glb", ".gltf", ".vrm")
_ENDS_IN_LOOP = re.compile(r"[-_]loop$", re.IGNORECASE)


class Exporter:
    """Writes one character in the format that `suffix` names.

    `original` is the file that the character came from. `home` is the armature's (4, 4) world
    matrix at rest, or None if only its keys say where it is. `warnings` are about the character,
    and grow as files are written.
    """

    def __init__(
        self,
        rig: Object,
        suffix: str,
        settings: ExportSettings,
        original: Path | None = None,
        home: Array | None = None,
    ) -> None:
        self.character = ExportedRig(rig, home)
        self.suffix, self.settings, self.warnings = (
            suffix.lower(),
            settings,
            self.character.warnings,
        )
        self.clips: list[str] = []  # the names of those written
        self.original: Path | None = None  # once it is known that the output is a copy of that
        self._given = original if original and original.suffix.lower() in ORIGINALS else None
        self._bound: BoundFile | None = None

    def write(self, path: Path, shots: Sequence[Shot], progress: Progress | None = None) -> None:
        """Write a file with these clips, under a temporary name until it is whole."""
        with keeping_values(self.character.rig), replacing(path, ".part") as temporary:
            if self.suffix == ".bvh":
                text = bvh.dumps(self.character.clip(shots[0], progress))
                temporary.write_text(text, encoding="utf-8")
                self.clips.append(shots[0].name)
            elif self.suffix == ".vrma":
                temporary.write_bytes(self._vrma(shots[0], progress))
            else:
                bound = self._bound = self._bound or self._bind(temporary, shots[0])
                steps = (partial(part_of, progress, n, len(shots)) for n in range(len(shots)))
                clips = with_same_curves(list(map(partial(self._animation, bound), shots, steps)))
                top = bound.top_bones[0]
                clips = [full_length(each, _held(bound.tree, top)) for each in clips]
                character_file.save(temporary, bound.file, bound.tree, clips, top)

    def _bind(self, scratch: Path, first: Shot) -> BoundFile:
        character, suffix, settings = self.character, self.suffix, self.settings
        own = choice.own_file(character, self._given, suffix, not settings.animation_only)
        self.original = self._given if own else None
        bound = own or choice.new_file(character, suffix, settings, scratch, first)
        character.warn(*choice.format_warnings(self._given, suffix, settings))
        # In an FBX such a root is a bone of the engine's skeleton, and in a glTF it is not.
        as_object = bool(own and suffix == ".fbx" and own.carrier_is_root)
        return choice.made_ready(bound, character, settings, character.has_root or as_object)

    def _animation(self, bound: BoundFile, shot: Shot, progress: Progress) -> Animation:
        character, binding = self.character, bound.binding
        played = play(character.rig, shot, binding.home, bound.props, bound.morphs, progress)
        if sampling.is_moving(played.worlds[:, -1]) and not character.has_root:
            self._tell_of_travel(bound)
        character.warn(*shear_warnings(character.rig, played.worlds))
        leg = character.leg * float(size_of(binding.to_file @ binding.home))
        tolerance = self.settings.key_tolerance / 100
        motion = pose_nodes(bound.tree, binding, played.worlds)
        curves = node_curves(bound.tree, motion, leg, tolerance)
        for morphs, weights in zip(bound.morphs, played.weights, strict=True):
            curves += weight_curve(morphs.mesh, weights, tolerance)
        return self._named(shot, curves)

    def _vrma(self, shot: Shot, progress: Progress | None) -> bytes:
        character, given = self.character, self._given
        if given and given.suffix.lower() == ".vrm" and not self._bound:
            self._bound = choice.own_file(character, given, self.suffix, with_meshes=False)
        if self._bound and choice.is_vrm(self._bound):
            human, faces = avatar_motion.of_avatar(character, self._bound, shot, progress)
        else:
            human, faces = avatar_motion.of_body(character, shot, progress), []
        file, motion = vrma.vrma_file(human, faces)
        tree, tolerance = file.tree(), self.settings.key_tolerance / 100
        animation = self._named(shot, node_curves(tree, motion, human.leg, tolerance))
        return file.with_animations([full_length(animation, _held(tree, 0))])

    def _named(self, shot: Shot, curves: list[Curve]) -> Animation:
        events = self.settings.applied_to(self.character.events(shot))
        named = not events.loops or _ENDS_IN_LOOP.search(shot.name)
        self.clips.append(shot.name if named else shot.name + self.settings.habits.loop_suffix)
        frames, events = shot.last - shot.first + 1, events.between(shot.first, shot.last)
        return Animation(self.clips[-1], shot.fps, frames, curves, events)

    def _tell_of_travel(self, bound: BoundFile) -> None:
        if self.settings.add_root or bound.carrier_is_root:
            return
        where = "stays on the hips"
        if (carrier := bound.binding.carrier) >= 0:
            where = f"is on its node '{bound.tree.names[carrier]}'"
        self.character.warn(
            f"'{self.character.rig.name}' has no root bone, so the travel {where}. "
            "Add Root Bone (--add-root) gives it one."
        )


def _held(tree: NodeTree, node: int) -> Curve:
    """Return a curve that holds a node's rotation as it is by default."""
    rotation = tree.default.rotation[node]
    return Curve(node, "rotation", rotation[None], np.zeros(1, int), rotation)


def part_of(progress: Progress | None, done: int, total: int, share: float) -> None:
    """Report the `share` that is done of one job among several."""
    if progress:
        progress((done + share) / total)
