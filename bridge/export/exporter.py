"""Write a character's clips to files. The character is prepared once, however many there are."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from bpy.types import Object

from ...core.anim.clip import Clip
from ...core.anim.skeleton import Skeleton
from ...core.errors import PosewrightError, listing
from ...core.export import vrma
from ...core.export.animation import Animation, Curve, Events, full_length, with_same_curves
from ...core.export.binding import pose_nodes
from ...core.export.gltf_file import GltfFile
from ...core.export.nodes import NodeTree, Transforms, size_of
from ...core.export.reduce import node_curves, weight_curve
from ...core.export.settings import ExportSettings
from ...core.formats import bvh
from ...core.math import affine, quat, vec
from ...core.math.vec import Array
from ...core.rig.body.creature import find_walker
from ...core.rig.body.model import Body
from ...core.stack.events import events_of
from ...core.stack.own_motion import own_motion
from ...core.stack.recipe import Recipe
from ..anim import sampling
from ..anim.sampling import Progress
from ..controls.rig_reader import read_body, read_rig
from ..rig import armature
from ..system.disk import replacing
from . import character_file
from .bound_file import BoundFile
from .clean_file import Style, bind_clean, metres_per_unit
from .original_file import Changed, bind_original
from .playback import Played, keeping_values, play
from .shots import Shot
from .skin_limits import skinning_warnings

ORIGINALS = (".fbx", ".glb", ".gltf", ".vrm")
_ENDS_IN_LOOP = re.compile(r"[-_]loop$", re.IGNORECASE)
_SHEAR = 0.01  # of a bone's axes; more shows in the skin
_LEG_OF_SIZE = 0.5  # for a skeleton that has no legs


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
        self.rig, self.suffix, self.settings, self.home = rig, suffix.lower(), settings, home
        self.warnings: list[str] = []
        self.clips: list[str] = []  # the names of those written
        self.original: Path | None = None  # once it is known that the output is a copy of that
        self._given = original if original and original.suffix.lower() in ORIGINALS else None
        self._bound: BoundFile | None = None

    def write(self, path: Path, shots: Sequence[Shot], progress: Progress | None = None) -> None:
        """Write a file with these clips, under a temporary name until it is whole."""
        with keeping_values(self.rig), replacing(path, ".part") as temporary:
            if self.suffix == ".bvh":
                temporary.write_text(bvh.dumps(self._clip(shots[0], progress)), encoding="utf-8")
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

    def _warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    @cached_property
    def _body(self) -> Body | None:
        with suppress(PosewrightError):
            return find_walker(Clip.at_rest(read_body(self.rig)))
        return None

    @cached_property
    def _leg(self) -> float:
        """Return the length of a leg in the armature's own units."""
        skeleton = (
            self._body.skeleton if self._body else armature.read_skeleton(self.rig, skin=False)
        )
        size = np.ptp(np.vstack([skeleton.heads, skeleton.tails]), axis=0).max()
        leg = self._body.leg_length() if self._body else _LEG_OF_SIZE * size
        return float(leg / size_of(np.array(self.rig.matrix_world)))

    @property
    def _has_root(self) -> bool:
        return self._body is None or self._body.root is not None

    def _home_for(self, shot: Shot) -> Array:
        """Return where the armature rests, or failing that where it is as the shot starts."""
        if self.home is not None:
            return self.home
        start = Shot(shot.name, shot.action, shot.first, shot.first, shot.fps)
        home: Array = play(self.rig, start, None).worlds[0, -1]
        return home

    def _bind(self, scratch: Path, shot: Shot) -> BoundFile:
        settings, name = self.settings, self.rig.name
        if (bound := self._bind_original()) is None:
            habits, fbx = settings.habits, self.suffix == ".fbx"
            bare = fbx and habits.top_bone_is_root and (self._has_root or settings.add_root)
            style = Style(self.suffix, fbx and habits.z_up, bare)
            bound = bind_clean(self.rig, scratch, style, self._home_for(shot), self.warnings)
        # In an FBX such a root is a bone of the engine's skeleton, and in a glTF it is not.
        rooted = self._has_root or (
            self.suffix == ".fbx" and self.original and bound.carrier_is_root
        )
        if settings.add_root and rooted:
            self._warn(f"'{name}' has a root bone already, so none is added.")
        elif settings.add_root:
            bound = bound.with_root()
        self._warn_of_format()
        for warning in () if settings.animation_only else skinning_warnings(self.rig):
            self._warn(warning)
        if settings.animation_only:
            bound.file.drop_meshes()
        return bound

    def _warn_of_format(self) -> None:
        """Warn of a file that is meant for a game, and has another format than that needs."""
        settings, given, fbx = self.settings, self._given, self.suffix == ".fbx"
        if (".fbx" if fbx else ".glb") not in settings.habits.suffixes:
            self._warn(f"{settings.engine.title()} needs a plug-in for this format. Write an .fbx.")
        for_game = settings.animation_only or settings.engine != "ANY"
        if for_game and given and (given.suffix.lower() == ".fbx") != fbx:
            self._warn(
                f"'{given.name}' has another format, so a new character is written, and the clip "
                "may not play on that file. Give the game one new file with its meshes."
            )

    def _bind_original(self) -> BoundFile | None:
        """Bind the character to its own file, if the output is of that file's kind."""
        given, name, vrm = self._given, self.rig.name, self.suffix == ".vrm"
        why = "it does not come from one"
        if given and (given.suffix.lower() == ".fbx") == (self.suffix == ".fbx"):
            meshes = not self.settings.animation_only and self.suffix != ".vrma"
            try:
                bound = bind_original(self.rig, given, self.home, meshes, self.warnings)
            except Changed as change:
                why = str(change)
                if not vrm:
                    self._warn(
                        f"'{name}' is written as it is in Blender, since {why}. "
                        "The clip may not play on the game's own copy. To write one that does, "
                        "bring that in with Import Character, and retarget to it."
                    )
            else:
                if not vrm or _is_vrm(bound):
                    self.original = given
                    return bound
        if vrm:
            raise PosewrightError(
                f"A .vrm is written from the character's own VRM file, and for '{name}' {why}. "
                "Write a .glb or a .vrma."
            )
        return None

    def _play(self, bound: BoundFile, shot: Shot, progress: Progress | None) -> Played:
        return play(self.rig, shot, bound.binding.home, bound.props, bound.morphs, progress)

    def _animation(self, bound: BoundFile, shot: Shot, progress: Progress) -> Animation:
        played, binding = self._play(bound, shot, progress), bound.binding
        if sampling.is_moving(played.worlds[:, -1]) and not self._has_root:
            self._tell_of_travel(bound)
        leg = self._leg * float(size_of(binding.to_file @ binding.home))
        tolerance = self.settings.key_tolerance / 100
        motion = pose_nodes(bound.tree, binding, played.worlds)
        self._warn_of_shear(played)
        curves = node_curves(bound.tree, motion, leg, tolerance)
        for morphs, weights in zip(bound.morphs, played.weights, strict=True):
            curves += weight_curve(morphs.mesh, weights, tolerance)
        return self._named(shot, curves)

    def _warn_of_shear(self, played: Played) -> None:
        """Warn of deforming bones that are skewed from their parents, which no node can be."""
        bones = self.rig.data.bones
        worlds = played.worlds[:, : len(bones), :3, :3]
        if np.ptp(sizes := np.linalg.norm(worlds, axis=-2), axis=-1).max() <= _SHEAR * sizes.min():
            return
        parents = [bones.find(bone.parent.name) if bone.parent else -1 for bone in bones]
        local = np.linalg.pinv(played.worlds[:, parents, :3, :3]) @ worlds
        axes = vec.unit(local.swapaxes(-1, -2))
        skew = np.abs(vec.dot(axes, np.roll(axes, 1, axis=-2))).max(axis=(0, 2))
        rows = zip(bones, skew, strict=True)
        if skewed := [bone.name for bone, by in rows if by > _SHEAR and bone.use_deform]:
            self._warn(
                f"The skin differs a little from Blender's at {listing(skewed, 3)}, as a game's "
                "bone cannot be skewed. Scale the bones above them evenly, or not at all."
            )

    def _named(self, shot: Shot, curves: list[Curve]) -> Animation:
        events = (shot.events or self._found_events(shot)).between(shot.first, shot.last)
        events, ending = self.settings.applied_to(events), self.settings.habits.loop_suffix
        named = not events.loops or _ENDS_IN_LOOP.search(shot.name)
        self.clips.append(name := shot.name if named else shot.name + ending)
        return Animation(name, shot.fps, shot.last - shot.first + 1, curves, events)

    def _found_events(self, shot: Shot) -> Events:
        """Find the contacts of a shot that has no markers, and whether it loops."""
        if self._body and shot.last > shot.first:
            with suppress(PosewrightError):
                clip = replace(self._body_clip(shot, None), start=shot.first)
                return events_of(own_motion(clip, None, Recipe()), shot.name)
        return Events()

    def _body_clip(self, shot: Shot, progress: Progress | None) -> Clip:
        """Read a shot on the bones that make the body, which on a control rig are only some."""
        clip = self._clip(shot, progress)
        controls = read_rig(self.rig, clip.skeleton, self._home_for(shot))
        return controls.anatomy.clip(clip) if controls else clip

    def _tell_of_travel(self, bound: BoundFile) -> None:
        if self.settings.add_root or bound.carrier_is_root:
            return
        carrier, said = bound.binding.carrier, f"'{self.rig.name}' has no root bone, so the travel"
        where = (
            "stays on the hips" if carrier < 0 else f"is on its node '{bound.tree.names[carrier]}'"
        )
        self._warn(f"{said} {where}. Add Root Bone (--add-root) gives it one.")

    def _clip(self, shot: Shot, progress: Progress | None) -> Clip:
        """Read a shot on the armature's whole skeleton, which rests at home."""
        home = self._home_for(shot)
        skeleton: Skeleton = armature.read_skeleton(self.rig, home)
        worlds = play(self.rig, shot, home, progress=progress).worlds[:, :-1]
        rotations = quat.mul(affine.rotation_of(worlds), quat.inverse(skeleton.orientations))
        return Clip(skeleton, rotations, np.asfortranarray(worlds[..., :3, 3]), shot.fps)

    def _vrma(self, shot: Shot, progress: Progress | None) -> bytes:
        if self._given and self._given.suffix.lower() == ".vrm" and not self._bound:
            self._bound = self._bind_original()
        if self._bound and _is_vrm(self._bound):
            human, faces = self._vrm_motion(self._bound, shot, progress)
        else:
            clip, faces = self._body_clip(shot, progress), []
            human = vrma.from_body(find_walker(clip), clip).scaled(metres_per_unit())
        file, motion = vrma.vrma_file(human, faces)
        tree, tolerance = file.tree(), self.settings.key_tolerance / 100
        animation = self._named(shot, node_curves(tree, motion, human.leg, tolerance))
        return file.with_animations([full_length(animation, _held(tree, 0))])

    def _vrm_motion(
        self, bound: BoundFile, shot: Shot, progress: Progress | None
    ) -> tuple[vrma.HumanMotion, list[tuple[vrma.Expression, Array]]]:
        """Read the motion of the bones and expressions that the character's VRM declares."""
        assert isinstance(bound.file, GltfFile)
        played, document = self._play(bound, shot, progress), bound.file.document
        motion: Transforms = pose_nodes(bound.tree, bound.binding, played.worlds)
        names, weights = {}, {}
        for morphs, values in zip(bound.morphs, played.weights, strict=True):
            for target, name in morphs.keys.items():
                names[morphs.mesh.node, target] = name
                weights[morphs.mesh.node, target] = values[:, target] - morphs.mesh.weights[target]
        faces, lost = vrma.express(vrma.expressions_of(document), weights)
        if lost:
            self._warn(
                f"The shape keys {listing((names[each] for each in lost), 3)} are left out, since "
                "a VRMA holds only the avatar's expressions. Write a .vrm or a .glb to keep them."
            )
        return vrma.from_vrm(document, bound.tree, motion), faces


def _is_vrm(bound: BoundFile) -> bool:
    return isinstance(bound.file, GltfFile) and vrma.is_vrm(bound.file.document)


def _held(tree: NodeTree, node: int) -> Curve:
    """Return a curve that holds a node's rotation as it is by default."""
    rotation = tree.default.rotation[node]
    return Curve(node, "rotation", rotation[None], np.zeros(1, int), rotation)


def part_of(progress: Progress | None, done: int, total: int, share: float) -> None:
    """Report the `share` that is done of one job among several."""
    if progress:
        progress((done + share) / total)
